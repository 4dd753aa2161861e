apiVersion: gpufence.dev/v1alpha1
kind: TrainingJob
metadata: {name: jax}
spec:
  framework: JAX
  workers: 2
  template:
    spec:
      containers:
        - name: trainer
          image: nvcr.io/nvidia/jax:25.04-py3
          command: [python3, -c]
          args:
            - |
              import os
              import jax
              from jax.experimental import multihost_utils

              jax.distributed.initialize(
                  coordinator_address=os.environ["JAX_COORDINATOR_ADDRESS"],
                  num_processes=int(os.environ["JAX_NUM_PROCESSES"]),
                  process_id=int(os.environ["JAX_PROCESS_ID"]),
              )
              total = multihost_utils.process_allgather(jax.numpy.array(jax.process_index() + 1)).sum()
              print(f"process {jax.process_index()} of {jax.process_count()}: the sum is {total}")
