"""Eight simulated GPUs: a driver, its two libraries, a container runtime hook and the kubelet plugins."""
