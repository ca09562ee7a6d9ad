#!/bin/bash
# gpu-bundle.sh ENVIRONMENT VERSION JOBS ARCHIVE: compiles the network stages against that PyTorch from PyPI,
# and packs them for a node that has nothing else.
set -euo pipefail
environment=$1
version=$2
jobs=$3
archive=$4

if [[ ! $version =~ ^2\.1[0-4]\.[0-9]+$ ]]; then
  echo "TORCH='$version': name the node's PyTorch, from 2.10 to 2.14, as in: make gpu-bundle TORCH=2.11.0" >&2
  exit 2
fi
export PATH=$environment/bin:$PATH

# Only its headers and libraries are needed, and none of NVIDIA's.
wheel=$(dirname "$environment")/torch-$version
if [[ ! -e $wheel/.made ]]; then
  python -m pip download --no-deps --only-binary :all: --dest "$wheel" "torch==$version"
  (cd "$wheel" && cmake -E tar xf torch-*.whl torch/include torch/lib)
  # Its copy of fmt's headers would hide those of the fmt that we link.
  rm -rf "$wheel"/torch-*.whl "$wheel/torch/include/fmt"
  touch "$wheel/.made"
fi

build=build/bundle-$version
cmake -S . -B "$build" -G Ninja -DDART_GEO=OFF -DCMAKE_PREFIX_PATH="$wheel/torch;$environment" \
  -DCMAKE_CXX_COMPILER="$environment/bin/g++" -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
cmake --build "$build" --parallel "$jobs"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
bundle=$scratch/dart-gpu-bundle
cmake --install "$build" --prefix "$bundle" --strip >/dev/null
mv "$bundle/bin" "$bundle/libexec"
mkdir "$bundle"/{bin,lib}
cp "$environment/bin/make" "$bundle/libexec"
# The stages that make samples are not in the bundle, so its dart-run starts from the samples.
grep -qx 'normalize: regrid' Makefile.pipeline
sed 's/^normalize: regrid$/normalize:/' Makefile.pipeline >"$bundle/share/dart/Makefile.pipeline"

# OpenMP's runtime is left out: the process must have only one, which is PyTorch's.
for program in "$bundle"/libexec/*; do
  # shellcheck disable=SC2016 # The loader expands it.
  patchelf --force-rpath --set-rpath '$ORIGIN/../lib' "$program"
  for library in $(patchelf --print-needed "$program"); do
    if [[ -e $environment/lib/$library && $library != libgomp.* ]]; then cp "$environment/lib/$library" "$bundle/lib"; fi
  done
done
"$(g++ -dumpmachine)-strip" --strip-unneeded "$bundle"/lib/*

for program in "$bundle"/libexec/dart-* dart-gpu-check; do
  cat >"$bundle/bin/${program##*/}" <<EOF
#!/bin/sh
exec "\${PYTHON:-python3}" "\$(dirname "\$(readlink -f "\$0")")/../libexec/gpu-launcher.py" ${program##*/} "\$@"
EOF
done
chmod +x "$bundle"/bin/*
cp scripts/gpu-launcher.py tests/peers/{dart_torch,gpu_check,gpu_study,gpu_timing}.py "$bundle/libexec"
echo "$version" >"$bundle/libexec/torch-version"

tar -czf "$archive" -C "$scratch" dart-gpu-bundle
echo "$archive ($(du -h "$archive" | cut -f1)). On the node: tar xf ${archive##*/} && dart-gpu-bundle/bin/dart-gpu-check"
