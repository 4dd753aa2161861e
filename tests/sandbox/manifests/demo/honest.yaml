apiVersion: gpufence.dev/v1alpha1
kind: TrainingJob
metadata: {name: honest}
spec:
  gpus: {perWorker: 2}
  template:
    spec:
      containers:
        - name: trainer
          image: localhost/gpufence-sim:dev
          command: [python3, -c]
          args:
            - |
              import cuda, os
              for name in ("CUDA_VISIBLE_DEVICES", "GPUFENCE_GPU_UUIDS"):
                  print(f"{name}={os.environ[name]}")
              for ordinal, uuid in enumerate(cuda.devices()):
                  cuda.use(ordinal)
                  print(f"trained on cuda:{ordinal}, which is GPU-{uuid}")
