# The tool of `make package`.
name: dart-package
channels: [conda-forge, nodefaults]
dependencies:
  - rattler-build
