# Gives the worker and the job runner a GPU: docker compose -f docker-compose.yml -f docker-compose.gpu.yml up
x-gpu: &gpu
  image: peerscope:gpu
  environment:
    PEERSCOPE_DEVICE: cuda
  deploy:
    resources:
      reservations:
        devices:
          - { driver: nvidia, count: 1, capabilities: [gpu] }

services:
  worker:
    <<: *gpu
    build: { context: ., dockerfile: docker/Dockerfile, target: gpu }
    pull_policy: build
  jobs:
    <<: *gpu
    # The worker builds the image.
    depends_on:
      worker: { condition: service_started }
