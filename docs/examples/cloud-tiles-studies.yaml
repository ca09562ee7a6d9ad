# The paper's four studies on the cloud tiles (see cloud-tiles.yaml), narrowed so that two cores run them in half an hour.
# `--model ablation` runs and reports one entry.
workdir: work-cloud-tiles
note: The predictors are derived from the imagery, so a score on them is not forecast skill.
region: {north: 23.5, south: 20, west: 88, east: 90.5, step: 0.02}
catalog: {times: cloud-tiles/events.txt}
era5: {source: files, path: cloud-tiles/predictors.nc}
himawari: {source: files, path: cloud-tiles/imagery.nc}
models:
  mos: {arch: mos}
  bicubic: {arch: bicubic}
  forest: {arch: forest, forest: {pixels: 100000}, sweep: {seed: [0, 1, 2]}}
  svr: {arch: svr, sweep: {seed: [0, 1, 2]}}
  net:
    <<: &small {grid: coarse, width: 8, learning_rate: 0.003, halve_rate_every: 2, epochs: 5, average_epochs: 0, mirror: false}
    sweep:
      arch: [unet, attention-unet, resnet-unet, light-cnn]
      seed: [0, 1, 2]
  dart:
    <<: *small
    arch: dart
    sweep:
      beta: [1.0, 1.2, 1.5, 2.0]
      loss: [mse, tiered]
      seed: [0, 1, 2]
  enhanced:
    <<: *small
    arch: attention-unet
    inputs: [t500, t850, rh700, w500]
    loss: tiered
    sampler: weighted
    sweep: {seed: [0, 1, 2]}
  ablation:
    <<: *small
    arch: attention-unet
    sweep:
      seed: [0, 1, 2]
      inputs:
        - [ivt]
        - [t500]
        - [t850]
        - [rh700]
        - [w500]
        - [ivt, t500]
        - [ivt, rh700]
        - [ivt, w500]
        - [t500, t850]
        - [t500, w500]
        - [rh700, w500]
        - [ivt, t500, rh700]
        - [ivt, t500, w500]
        - [ivt, rh700, w500]
        - [t500, t850, w500]
        - [t500, t850, rh700, w500]
        - [ivt, t850, rh700, w500]
        - [ivt, t500, rh700, w500]
        - [ivt, t500, t850, w500]
        - [ivt, t500, t850, rh700]
        - [ivt, t500, t850, rh700, w500]
