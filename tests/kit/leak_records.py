"""A GPULeak that no agent wrote."""


def gpu_leak(name, node):
    spec = {
        "pod": name,
        "podUID": f"uid-of-{name}",
        "node": node,
        "process": {"pid": 7, "name": "python3"},
        "gpu": "GPU-0",
        "assignedGPUs": [],
        "cause": "Unknown",
        "explanation": "Nothing in the pod explains it.",
        "fix": "Check the node.",
        "action": "Reported",
        "detectedBy": "Agent",
        "firstSeen": "2100-01-01T00:00:00Z",  # So that it does not expire.
        "lastSeen": "2100-01-01T00:00:00Z",
    }
    return {"apiVersion": "gpufence.dev/v1alpha1", "kind": "GPULeak", "metadata": {"name": name}, "spec": spec}
