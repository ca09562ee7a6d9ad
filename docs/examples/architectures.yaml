# The DART paper's four single-decoder networks (its tables 3 and 5).
# Copy this beside pipeline.yaml: it shares that study's work folder, so nothing is fetched again.
# On a CPU, add: --set models.net.grid=coarse
catalog: {path: globalARcatalog_ERA5_1940-2024_v4.0.nc}
split: {val: "2021-11-15T06:00", test: "2023-03-19T12:00"}
report: {cases: ["2023-08-07T12:00", "2023-08-07T18:00"]}   # the Chittagong floods
models:
  net:
    sweep:
      arch: [unet, attention-unet, resnet-unet, light-cnn]
      seed: [0, 1, 2]
