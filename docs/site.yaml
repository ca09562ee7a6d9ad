# A site profile: what one cluster gives each stage. Copy it to ~/.config/dart/site.yaml and use your cluster's names.
account: weather
partition: batch
time: "01:00:00"
memory: 2G
cpus: 4
shards: 8

stages:
  # Downloads need a network, and a CDS job can queue for a day.
  era5: {partition: transfer, cpus: 1, time: "24:00:00"}
  himawari: {partition: transfer, time: "12:00:00"}
  train:
    partition: gpu
    gpus: 1
    memory: 16G
    time: "04:00:00"
    setup: [module load cuda]
    # bin: /opt/dart-gpu-bundle/bin
