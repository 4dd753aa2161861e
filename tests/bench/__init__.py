"""Benchmarks. Each figure is printed beside a baseline from the same run; none of them fails a build."""
