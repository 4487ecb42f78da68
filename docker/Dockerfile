# From the top of the repository: docker build -f docker/Dockerfile -t scatterd .
# The image runs on PoCL, or on an NVIDIA GPU with `--gpus all`: docs/operating.md.

FROM debian:12-slim AS build
WORKDIR /src
COPY tools/setup tools/setup
RUN tools/setup build
COPY . .
RUN cmake -S . -B build -G Ninja -DSCATTERD_TESTS=OFF && tools/build scatterd scatter
# The packages that own the libraries which the programs name.
RUN objdump -p build/bin/scatterd build/bin/scatter | awk '$1 == "NEEDED" { print "*/" $2 }' \
    | xargs dpkg-query --search | cut -d: -f1 | sort -u > build/packages

FROM debian:12-slim
COPY --from=build /src/build/packages /tmp/packages
RUN apt-get update \
    && xargs apt-get install --yes --no-install-recommends pocl-opencl-icd < /tmp/packages \
    && rm -rf /var/lib/apt/lists/* /tmp/packages \
    && echo libnvidia-opencl.so.1 > /etc/OpenCL/vendors/nvidia.icd \
    && useradd --system --user-group scatterd \
    && install -d -m 1777 /var/cache/scatterd \
    && install -d -o scatterd -g scatterd /data
COPY --from=build /src/build/bin/scatterd /src/build/bin/scatter /usr/local/bin/

# NVIDIA's container toolkit mounts the driver's OpenCL library for the "compute" capability.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    XDG_CACHE_HOME=/var/cache/scatterd \
    POCL_CACHE_DIR=/var/cache/scatterd/pocl \
    CUDA_CACHE_PATH=/var/cache/scatterd/nvidia
USER scatterd
WORKDIR /data
EXPOSE 5556 8080
CMD ["scatterd", "--config", "/data/config.json"]
