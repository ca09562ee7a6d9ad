# The conda package, with the CPU build of LibTorch. `make package` builds it with rattler-build.
package:
  name: dart-pipeline
  version: 0.1.0

source:
  path: ..

build:
  number: 0
  script:
    - cmake -S . -B build -G Ninja ${CMAKE_ARGS}
    - cmake --build build --parallel ${CPU_COUNT}
    - cmake --install build

requirements:
  build:
    - gxx_linux-64 16.*
    - sysroot_linux-64 2.28.*
    - cmake 4.4.*
    - ninja
  host:
    - libtorch 2.14.* cpu*
    - libgdal-core 3.13.*
    - libnetcdf 4.10.*
    - hdf5 2.2.*
    - eccodes 2.48.*
    - libaec 1.*
    - udunits2 2.2.*
    - libcurl 8.*
    - openssl 3.*
    - pugixml 1.15.*
    - yaml-cpp 0.8.*
    - bzip2 1.0.*
    - libdeflate 1.*
    - libzip 1.*
    - libpng 1.6.*
    - fmt 12.*
    - libsvm 337.*
    - libxgboost 3.4.* cpu*
    - eigen 5.*
    - nlohmann_json 3.12.*
    - cli11 2.7.*
    - inja 3.5.*
    - xtensor 0.27.*
    - rapidjson 1.1.*
  run:
    - make
    - libsvm 337.*
    - libxgboost 3.4.* cpu*
    - eccodes 2.48.*
    - udunits2 2.2.*

tests:
  - script:
      - dart-synth --out demo --scenes 100
      - dart-run --config demo/pipeline.yaml
      - dart-audit --config demo/pipeline.yaml

about:
  summary: Predicts dangerous convection from coarse weather fields, and verifies it honestly
