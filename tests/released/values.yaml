# The values of 0.1.0, which are all that `helm upgrade --reuse-values` gives a newer chart.
image:
  repository: gpufence
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
crds:
  install: true
enforcement:
  dryRun: false
  trainingJobs: Kill
  otherPods: Report
  exemptNamespaces:
    - kube-system
    - gpu-operator
    - gpu-operator-resources
    - nvidia-device-plugin
    - nvidia-dra-driver-gpu
    - nvidia-gpu-operator
leakRetentionHours: 168
autoscaled: false
sidecar:
  mode: Verify
  agentWaitSeconds: 10
  pollMilliseconds: 50
  imagePullSecrets: []
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {cpu: 500m, memory: 128Mi}
operator:
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
agent:
  pollMilliseconds: 45
  runtimeClassName: ""
  kubeletDirectory: /var/lib/kubelet
  driverDirectory: ""
  resources:
    requests: {cpu: 100m, memory: 96Mi}
    limits: {memory: 256Mi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations:
    - operator: Exists
  affinity: {}
  priorityClassName: ""
