# kind's node, with the simulated GPUs installed. The build context is the gpusim folder.
FROM kindest/node:v1.34.3
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev python3
COPY . /usr/src/gpusim
RUN /usr/src/gpusim/install /var/lib/gpusim /usr/bin/python3
