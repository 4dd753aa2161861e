# NVIDIA's GPU Operator, in one of its usual namespaces; add any other to enforcement.exemptNamespaces.
# Untested with a real GPU Operator. Its runtime class and CDI have run only as simulated.
agent:
  runtimeClassName: nvidia
  nodeSelector: {nvidia.com/gpu.present: "true"}
