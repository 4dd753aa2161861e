"""Adapters to the node: NVML, /proc, the kubelet and signals."""
