# The tools of `make lint`.
name: dart-lint
channels: [conda-forge, nodefaults]
dependencies:
  - clang-format=22
  - clang-tools=22
  - clang=22
  - cuda-cudart-dev_linux-64
  - cuda-crt-dev_linux-64
  - ruff
  - shellcheck
