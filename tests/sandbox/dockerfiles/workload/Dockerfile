# A training image in miniature. Like NVIDIA's CUDA images, it asks for every GPU.
ARG BASE_IMAGE=python:3.12-slim
FROM ${BASE_IMAGE}
ENV NVIDIA_VISIBLE_DEVICES=all \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    PYTHONPATH=/opt/workload \
    PYTHONUNBUFFERED=1
COPY cuda.py /opt/workload/
CMD ["python3"]
