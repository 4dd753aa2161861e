# No rendezvous: each worker knows only its index and its GPUs.
apiVersion: gpufence.dev/v1alpha1
kind: TrainingJob
metadata: {name: plain}
spec:
  framework: Plain
  workers: 2
  template:
    spec:
      containers:
        - name: trainer
          image: nvidia/cuda:12.4.1-base-ubuntu22.04
          command: [sh, -c, 'echo "shard $GPUFENCE_WORKER_INDEX of $GPUFENCE_WORKERS on $GPUFENCE_GPU_UUIDS"']
