"""Samples as JSON, for the pipe between the NVML helper and the agent."""

from typing import Any

from gpufence.verify.devices import Entry, Gpu, Instance, Sample


def encode(sample: Sample) -> list[Any]:
    gpu = sample.gpu and [sample.gpu.uuid, sample.gpu.minor, sample.gpu.pci, sample.gpu.product, sample.gpu.instances]
    times = [sample.taken, sample.previous]
    return [sample.index, gpu, times, sample.entries, sample.error, sample.memory, sample.utilization, sample.traffic]


def decode(message: list[Any]) -> Sample:
    index, gpu, (taken, previous), entries, error, memory, *rates = message
    if gpu:
        uuid, minor, pci, product, instances = gpu
        gpu = Gpu(uuid, minor, pci, product, tuple(Instance(*each) for each in instances))
    listed = tuple(Entry(*each) for each in entries)
    return Sample(index, gpu, taken, previous, listed, error, memory and tuple(memory), *rates)
