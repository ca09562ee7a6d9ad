# Everything that builds and runs the product. `make` creates it in .envs/build.
name: dart
channels: [conda-forge, nodefaults]
dependencies:
  - libtorch=2.14.*=cpu*
  - libgdal-core=3.13
  - libnetcdf=4.10
  - hdf5=2.2
  - eccodes=2.48
  - libaec=1
  - udunits2=2.2
  - libcurl=8
  - openssl=3
  - pugixml=1.15
  - yaml-cpp=0.8
  - bzip2=1.0
  - libdeflate=1
  - libzip=1
  - libpng=1.6
  - fmt=12
  - libsvm=337
  - libxgboost=3.4.*=cpu*
  # To build and test. `make install` leaves out all from this line on.
  - gxx=16
  - cmake=4.4
  - ninja
  - make>=4.3
  - ccache
  - patchelf
  - nlohmann_json=3.12
  - cli11=2.7
  - inja=3.5
  - xtensor=0.27
  - eigen=5
  - rapidjson=1.1
  - catch2=3.16
  - cpp-httplib=0.43
