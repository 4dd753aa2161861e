apiVersion: v2
name: gpufence
description: Runs training jobs and keeps every pod on the GPUs it was given
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.33.0-0"
keywords: [gpu, nvidia, training]
