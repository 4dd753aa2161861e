# NVIDIA's device plugin on its own, with NVIDIA's runtime as the node's default.
# Tested only against the simulated driver and plugin.
agent:
  # Where the default runtime is runc, name NVIDIA's RuntimeClass:
  # runtimeClassName: nvidia
  # Label each GPU node that lacks it:
  #   kubectl label node NODE nvidia.com/gpu.present=true
  nodeSelector: {nvidia.com/gpu.present: "true"}
