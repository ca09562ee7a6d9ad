# The tools of `make lint`.
name: dart-lint
channels: [conda-forge, nodefaults]
dependencies:
  - clang-format=22
  - clang-tools=22
  - clang=22
  - ruff
  - shellcheck
