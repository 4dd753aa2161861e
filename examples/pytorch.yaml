# torchrun needs no flags: it reads the PET_* variables that gpufence sets.
apiVersion: gpufence.dev/v1alpha1
kind: TrainingJob
metadata: {name: pytorch}
spec:
  workers: 2
  gpus: {perWorker: 2}
  template:
    spec:
      containers:
        - name: trainer
          image: pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime
          command: [torchrun, /code/train.py]
          volumeMounts: [{name: code, mountPath: /code}]
      volumes: [{name: code, configMap: {name: pytorch}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: pytorch}
data:
  train.py: |
    import os
    import torch
    import torch.distributed as dist

    gpu = torch.cuda.is_available()
    if gpu:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if gpu else "gloo")
    total = torch.tensor([dist.get_rank() + 1], device="cuda" if gpu else "cpu")
    dist.all_reduce(total)
    print(f"rank {dist.get_rank()} of {dist.get_world_size()}: the sum is {total.item()}")
    dist.destroy_process_group()
