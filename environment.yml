# Everything that builds and runs the product. `make` creates it in .envs/build.
name: dart
channels: [conda-forge, nodefaults]
dependencies:
  - gxx=15
  - cmake>=3.24
  - ninja
  - make>=4.3
  - ccache
  - pkg-config
  - libtorch=2.14.*=cpu*
  - libgdal-core=3.13
  - libnetcdf=4.10
  - hdf5=2.2
  - nlohmann_json=3.12
  - cli11=2.7
  - yaml-cpp=0.8
  - libcurl=8
  - pugixml=1.15
  - bzip2=1.0
  - libdeflate=1
  - openssl=3
  - udunits2=2.2
  - inja=3.5
  - xtensor=0.27
  - libzip=1
  - eccodes=2.48
  - fmt=12
  # Tests
  - catch2=3.16
  - cpp-httplib=0.43
  - rapidjson=1.1
