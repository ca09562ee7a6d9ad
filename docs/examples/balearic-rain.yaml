# Real weather on both sides: daily NCEP reanalysis at 2.5 degrees, and rain from gauges on the Balearic Islands.
# Put the data set's folder beside this file, as balearic-rain/, and run `dart-run --config balearic-rain.yaml`.
workdir: work-balearic-rain
region: {north: 40.15, south: 38.6, west: 1.15, east: 4.4, step: 0.05}
period: {start: 2000-01-01, end: 2010-11-25, every_hours: 24}
era5:
  path: balearic-rain/predictors.nc
  variables: [t500, t850, t1000, q500, q850, q1000, z500, z850, z1000]
  margin: 20   # all 6 x 9 nodes: the weather that brings rain lies far outside the region
observations: {path: balearic-rain/rain.nc, quantity: rain}
split: {val: 2007-01-01, test: 2008-07-01}
verify: {thresholds: [1, 10, 20]}
models:
  dart: {arch: dart}
  dart-ensemble: {arch: dart, ensemble: crps}
  ridge: {arch: ridge}
forecast: {source: era5}
