# Worker 0 runs the command. mpirun finds the hosts, with one slot for each GPU, in /etc/mpi/hostfile.
# The image needs Open MPI, ssh and sshd; this script also needs mpi4py.
apiVersion: gpufence.dev/v1alpha1
kind: TrainingJob
metadata: {name: mpi}
spec:
  framework: MPI
  workers: 2
  gpus: {perWorker: 2}
  template:
    spec:
      containers:
        - name: trainer
          image: horovod/horovod:0.28.1
          command: [mpirun, --bind-to, none, python3, -c]
          args:
            - |
              import os
              from mpi4py import MPI

              world = MPI.COMM_WORLD
              word = world.bcast("hello" if world.rank == 0 else None)
              print(f"rank {world.rank} of {world.size} got {word} on {os.environ['GPUFENCE_GPU_UUIDS']}")
