"""Run training jobs on Kubernetes and keep every pod on the GPUs it was given."""
