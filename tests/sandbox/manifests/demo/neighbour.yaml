apiVersion: gpufence.dev/v1alpha1
kind: TrainingJob
metadata: {name: neighbour}
spec:
  template:
    spec:
      containers:
        - name: trainer
          image: localhost/gpufence-sim:dev
          command: [python3, -c]
          args:
            - |
              import cuda, os, time
              cuda.use(0, 70 * cuda.GIB)
              print("holding 70 GiB")
              while not os.path.exists("/tmp/done"):
                  time.sleep(0.1)
              cuda.use(0, 8 * cuda.GIB)
              print("took 8 GiB more and finished")
