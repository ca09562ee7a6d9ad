# The DART paper's classical baselines (its table 8), beside DART.
# Copy this beside pipeline.yaml: it shares that study's work folder, so nothing is fetched again.
# On a CPU, add: --set models.dart.grid=coarse
catalog: {path: globalARcatalog_ERA5_1940-2024_v4.0.nc}
split: {val: "2021-11-15T06:00", test: "2023-03-19T12:00"}
report: {cases: ["2023-08-07T12:00", "2023-08-07T18:00"]}   # the Chittagong floods
models:
  mos: {arch: mos}
  bicubic: {arch: bicubic}
  forest: {arch: forest, sweep: {seed: [0, 1, 2]}}
  svr: {arch: svr, sweep: {seed: [0, 1, 2]}}
  dart: {arch: dart, sweep: {seed: [0, 1, 2]}}
