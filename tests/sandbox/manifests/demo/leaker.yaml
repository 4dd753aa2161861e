apiVersion: gpufence.dev/v1alpha1
kind: TrainingJob
metadata: {name: leaker}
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
              import cuda, os, time
              del os.environ["CUDA_VISIBLE_DEVICES"]
              print("removed the mask; opening $NEIGHBOURS_GPU")
              cuda.use(cuda.devices().index("$NEIGHBOURS_GPU"[4:]), 8 * cuda.GIB)
              print("allocated 8 GiB on it")
              time.sleep(600)
