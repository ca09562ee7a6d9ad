#!/bin/sh
# install.sh PREFIX ENVIRONMENT_FILE: installs the build with libraries of its own, so that the checkout can go.
set -eu
mkdir -p "$1"
prefix=$(cd "$1" && pwd)
libraries=$prefix/lib/dart

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
sed '/# To build/,$d' "$2" >"$scratch/environment.yml"
if ! cmp -s "$scratch/environment.yml" "$libraries/environment.yml"; then
  scripts/create-environment.sh "$scratch/environment.yml" "$libraries"
  cp "$scratch/environment.yml" "$libraries"
fi

cmake --install build --prefix "$prefix" >/dev/null
grep /bin/dart- build/install_manifest.txt | while read -r program; do
  patchelf --force-rpath --set-rpath "$libraries/lib" "$program"
done
echo "Installed in $prefix/bin. Try: dart-synth --out demo && dart-run --config demo/pipeline.yaml"
