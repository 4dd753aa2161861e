"""What the test suites and the benchmarks share."""
