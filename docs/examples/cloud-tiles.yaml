# Real infrared tiles with predictors that were derived from them: a test of the code, never of forecast skill.
# Put the data set's folder beside this file, as cloud-tiles/, and run `dart-run --config cloud-tiles.yaml`.
workdir: work-cloud-tiles
note: The predictors are derived from the imagery, so a score on them is not forecast skill.
region: {north: 23.5, south: 20, west: 88, east: 90.5, step: 0.02}
catalog: {times: cloud-tiles/events.txt}
era5: {source: files, path: cloud-tiles/predictors.nc}
himawari: {source: files, path: cloud-tiles/imagery.nc}
models:
  dart-coarse: {arch: dart, grid: coarse, epochs: 10}
  dart-ensemble: {from: dart-coarse, ensemble: noise, members: 50}   # the best kind on the validation split
  mos: {arch: mos}
