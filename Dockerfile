# Any Linux base with Python 3.11 or newer, its venv module, glibc (for NVML), libstdc++ (for protobuf) and sh.
ARG BASE_IMAGE=python:3.12-slim
FROM ${BASE_IMAGE}

ARG PIP_INDEX_URL
ENV PATH=/opt/gpufence/bin:/usr/local/bin:/usr/bin:/bin \
    PIP_DISABLE_PIP_VERSION_CHECK=1 \
    PIP_NO_CACHE_DIR=1 \
    PYTHONUNBUFFERED=1

COPY requirements/runtime.lock /usr/src/gpufence/
RUN python3 -m venv /opt/gpufence \
    && pip install --require-hashes --no-deps -r /usr/src/gpufence/runtime.lock

COPY . /usr/src/gpufence/
RUN pip install --no-deps /usr/src/gpufence

USER 65532:65532
ENTRYPOINT ["gpufence"]
