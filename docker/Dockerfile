# From the top of the repository: docker build -f docker/Dockerfile -t scatterd .
# With `--target nvidia` or `--target pocl` the image has only that kind of device: docs/reference/installing.md.

FROM debian:12-slim AS build
WORKDIR /src
COPY tools/setup tools/setup
COPY tools/package/libraries.txt tools/package/libraries.txt
RUN tools/setup deb
COPY . .
RUN tools/deb

FROM debian:12-slim AS base
COPY --from=build /src/build/scatterd_*.deb /tmp/
RUN apt-get update \
    && apt-get install --yes --no-install-recommends /tmp/scatterd_*.deb \
    && rm -rf /var/lib/apt/lists/* /tmp/scatterd_*.deb \
    && install -d -m 1777 /var/cache/scatterd \
    && install -d -o scatterd -g scatterd /data
ENV XDG_CACHE_HOME=/var/cache/scatterd \
    POCL_CACHE_DIR=/var/cache/scatterd/pocl \
    CUDA_CACHE_PATH=/var/cache/scatterd/nvidia
WORKDIR /data
EXPOSE 5556 8080
CMD ["scatterd", "--config", "/data/config.json"]

# NVIDIA's container toolkit mounts the driver's OpenCL library for the "compute" capability.
FROM base AS nvidia
RUN mkdir -p /etc/OpenCL/vendors && echo libnvidia-opencl.so.1 > /etc/OpenCL/vendors/nvidia.icd
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER scatterd

FROM base AS pocl
# Debian drops a version once it has a newer one, so none is pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends pocl-opencl-icd \
    && rm -rf /var/lib/apt/lists/*
USER scatterd

FROM pocl AS both
COPY --from=nvidia /etc/OpenCL/vendors/nvidia.icd /etc/OpenCL/vendors/
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
