apiVersion: gpufence.dev/v1alpha1
kind: TrainingJob
metadata: {name: greedy}
spec:
  template:
    spec:
      containers:
        - name: trainer
          image: localhost/gpufence-sim:dev
          securityContext: {privileged: true}
          command: [python3, -c]
          args:
            - |
              import cuda, glob
              print(len(glob.glob("/dev/nvidia[0-9]*")), "cards in /dev")
              for ordinal, uuid in enumerate(cuda.devices()):
                  cuda.use(ordinal)
                  print(f"grabbed GPU-{uuid}")
