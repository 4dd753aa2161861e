"""A real one-node cluster with simulated GPUs, for the demo, the tests and the benchmarks."""
