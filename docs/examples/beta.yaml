# The DART paper's eight settings of beta and the loss, and its enhanced baseline (its table 9).
# Copy this beside pipeline.yaml: it shares that study's work folder, so nothing is fetched again.
# On a CPU, add: --set models.dart.grid=coarse --set models.enhanced.grid=coarse
catalog: {path: globalARcatalog_ERA5_1940-2024_v4.0.nc}
split: {val: "2021-11-15T06:00", test: "2023-03-19T12:00"}
report: {cases: ["2023-08-07T12:00", "2023-08-07T18:00"]}   # the Chittagong floods
models:
  dart:
    arch: dart
    sweep:
      beta: [1.0, 1.2, 1.5, 2.0]
      loss: [mse, tiered]
      seed: [0, 1, 2]
  enhanced:
    arch: attention-unet
    inputs: [t500, t850, rh700, w500]
    loss: tiered
    sampler: weighted
    epochs: 50
    patience: 10
    sweep: {seed: [0, 1, 2]}
