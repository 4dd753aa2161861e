# GKE Standard, with Google's device plugin and driver installer. Autopilot refuses the privileged agent.
# Untested on GKE. Its way of mounting the driver has run only as simulated.
# Node pools scale up for pending pods. Set this to false if yours are of a fixed size.
autoscaled: true
sidecar:
  # No toolkit gives the sidecar NVML here, so the agent verifies alone.
  mode: GateOnly
agent:
  driverDirectory: /home/kubernetes/bin/nvidia/lib64
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: cloud.google.com/gke-accelerator, operator: Exists}
