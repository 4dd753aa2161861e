# Generated from the models by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gpunodes.gpufence.dev}
spec:
  group: gpufence.dev
  scope: Cluster
  names:
    kind: GPUNode
    plural: gpunodes
    singular: gpunode
    shortNames: [gn]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: State, jsonPath: .status.state, type: string}
    - {name: GPUs, jsonPath: .status.gpuCount, type: integer}
    - {name: Leaking, jsonPath: .status.leaking, type: integer}
    - {name: Unverified, jsonPath: .status.unverified, type: integer}
    - {name: Heartbeat, jsonPath: .status.heartbeat, type: date}
    - {name: Driver, jsonPath: .status.driverVersion, type: string, priority: 1}
    - {name: Message, jsonPath: .status.message, type: string, priority: 1}
    - {name: Age, jsonPath: .metadata.creationTimestamp, type: date}
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: 'What one node''s agent sees: its GPUs, their owners and processes, and a verdict on each pod.'
        properties:
          status:
            properties:
              state: {description: 'Verifying, or the reason why no pod on the node can be called Clean.', type: string}
              message: {description: The detail behind the state., type: string}
              heartbeat: {description: When the agent last reported. Its verdicts expire 30 seconds later., format: date-time,
                type: string}
              driverVersion: {description: The NVIDIA driver's version., type: string}
              gpuCount: {default: 0, description: The number of GPUs., type: integer}
              leaking: {default: 0, description: The number of running pods that are Leaking., type: integer}
              unverified: {default: 0, description: 'The number of running pods that are Unverified, other than ignored ones.',
                type: integer}
              alerts:
                description: Faults of the node that no pod is to blame for.
                items: {type: string}
                type: array
              gpus:
                description: Each GPU.
                items:
                  properties:
                    index: {description: NVML's index., type: integer}
                    uuid: {description: Empty if the GPU has never answered., type: string}
                    product: {description: The model., type: string}
                    health: {description: 'Healthy, or why it cannot be read.', type: string}
                    memoryBytes: {type: integer, description: Total memory.}
                    memoryUsedBytes: {type: integer, description: Memory in use.}
                    utilizationPercent: {type: integer, description: The share of time in which a kernel ran.}
                    migInstances:
                      description: The UUIDs of its MIG instances.
                      items: {type: string}
                      type: array
                    owners:
                      description: The pods that were given it, or an instance of it, as namespace/name.
                      items: {type: string}
                      type: array
                    processes:
                      description: What NVML lists on it.
                      items:
                        properties:
                          pid: {description: Its PID on the node., type: integer}
                          name: {description: Its name as the kernel has it., type: string}
                          kind:
                            description: Host is outside every pod. Orphan is memory whose creator was never seen alive. Unattributed
                              is in a pod's cgroup that the agent cannot name.
                            enum: [Pod, Host, Orphan, Unattributed]
                            type: string
                          pod: {type: string, description: namespace/name.}
                          device: {description: The UUID of the GPU or MIG instance., type: string}
                          memoryBytes: {type: integer, description: The GPU memory that it holds.}
                          foreign: {default: false, description: Its pod was not given this device., type: boolean}
                        required: [pid, kind, device]
                        type: object
                      type: array
                  required: [index, health]
                  type: object
                type: array
              pods:
                description: The verdict on each pod that runs here or ended in the last few minutes.
                items:
                  properties:
                    pod: {description: namespace/name., type: string}
                    uid: {description: The pod's UID., type: string}
                    gpus:
                      description: The UUIDs that it was given.
                      items: {type: string}
                      type: array
                    verdict:
                      enum: [Clean, Leaking, Unverified]
                      type: string
                      description: Whether it keeps to them.
                    reason: {description: Why it is Unverified., type: string}
                    action:
                      description: What was done about its leak.
                      enum: [Reported, WouldKill, Killed]
                      type: string
                    since: {description: When the verdict was reached., format: date-time, type: string}
                    final: {default: false, description: The pod has ended., type: boolean}
                  required: [pod, uid, verdict, since]
                  type: object
                type: array
            required: [state, heartbeat]
            type: object
            description: The agent's latest report.
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
        type: object
