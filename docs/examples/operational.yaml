# Daily forecasts for Bangladesh. `dart-run` trains and calibrates once; from then on, cron runs:
#   dart-run forecast --config operational.yaml --model dart-ensemble --quiet
workdir: work-operational

# Or {path: districts.geojson, step: 0.02}, which holds every district.
region: {north: 27.2, south: 20, west: 87.5, east: 93, step: 0.02}

# No catalog: the model learns from all times, so it needs no gate.
period: {start: 2020-01-01, end: 2023-12-31, every_hours: 6}
era5: {variables: [t500, t850, rh700, w500]}

models:
  dart: {arch: dart, grid: coarse}
  dart-ensemble: {from: dart, ensemble: noise, members: 50}

forecast:
  source: ifs
  keep: 20
  # districts: districts.geojson
