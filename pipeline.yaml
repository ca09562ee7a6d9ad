# The study of the DART paper (arXiv:2509.09195): convection over Bangladesh during atmospheric rivers.
# `dart-run` runs it, and says what to get if the catalog or a key is missing. docs/settings.md lists every setting.

workdir: work

region: {north: 27, south: 20, west: 88, east: 93, step: 0.02}   # 351 x 251 pixels
period: {start: 2015-07-07, end: 2023-12-31, every_hours: 6}

# Guan and Waliser's catalog, from https://doi.org/10.25346/S6/ZSW7UN. Its .part files need not be joined.
catalog: {path: globalARcatalog_ERA5_1940-2024_v4.0.nc}

era5:
  source: cds   # needs a key in ~/.cdsapirc; or `files`, with a path
  variables: [ivt, t500, t850, rh700, w500]
  margin: 1.0

himawari:
  source: noaa   # needs no key; or `files`, with a path
  band: 8

# The paper's dates, so that more data cannot move the test set.
split: {val: "2021-11-15T06:00", test: "2023-03-19T12:00", gap_hours: 24}

device: auto

models:
  # The paper's network: 11,348,530 parameters, which wants a GPU.
  dart: {arch: dart, inputs: [t500, t850, rh700, w500], loss: tiered, beta: 1.2, epochs: 50, seed: 0}
  # The same design on the ERA5 grid: 680,390 parameters, which a laptop trains in minutes.
  dart-coarse: {arch: dart, grid: coarse}

verify: {thresholds: [230, 220, 210]}

# The Chittagong floods, as case studies.
report: {cases: ["2023-08-07T12:00", "2023-08-07T18:00"]}
