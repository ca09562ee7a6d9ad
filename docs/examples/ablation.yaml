# The DART paper's 21 sets of inputs, with its leave-one-out table (its tables 6 and 7).
# Copy this beside pipeline.yaml: it shares that study's work folder, so nothing is fetched again.
# On a CPU, add: --set models.ablation.grid=coarse
catalog: {path: globalARcatalog_ERA5_1940-2024_v4.0.nc}
split: {val: "2021-11-15T06:00", test: "2023-03-19T12:00"}
report: {cases: ["2023-08-07T12:00", "2023-08-07T18:00"]}   # the Chittagong floods
models:
  ablation:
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
