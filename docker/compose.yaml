# A daemon on the CPU, and a simulated Pilatus: docker compose -f docker/compose.yaml up
# Then open http://127.0.0.1:8080. For a GPU, build the target nvidia, and give the daemon `gpus: all`.
services:
  scatterd:
    build: &build {context: .., dockerfile: docker/Dockerfile, target: pocl}
    volumes: ["./config.json:/data/config.json:ro", "results:/var/lib/scatterd"]
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:5556:5556"]
    stop_grace_period: 2m
  simulator:
    build: *build
    command: >-
      scatter simulate --poni /etc/scatterd/pilatus1m.poni --connect tcp://scatterd:9999 --rate 10 --frames 6000
    depends_on: [scatterd]
volumes:
  results:
