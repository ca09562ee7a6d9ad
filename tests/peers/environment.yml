# Oracles and benchmark rivals. The product itself needs no Python.
name: dart-peers
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pytest
  - numpy
  - scipy
  - xarray
  - netcdf4
  - satpy
  - pyresample
  - scores
  - scikit-learn
  - scikit-image
  - pytorch=2.*=cpu*
  - safetensors
  - cdsapi
  - cfgrib
  - cdo
  - shapely
  - rasterio
  - rioxarray
  - h5netcdf
  - matplotlib-base
  - jsonschema
  - pyyaml
  - pip
  - pip: [compliance-checker]
