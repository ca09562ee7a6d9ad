#!/bin/bash
# gpu-bundle.sh ENVIRONMENT ARCHIVE: packs what a node with only PyTorch, CMake and a compiler needs.
set -euo pipefail
environment=$1
archive=$2

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
bundle=$scratch/dart-gpu-bundle
mkdir -p "$bundle"/deps/{include,lib} "$(dirname "$archive")"

cp -r CMakeLists.txt Makefile.pipeline pipeline.yaml cmake common data-schema stages "$bundle"
cp tests/peers/{dart_torch,gpu_check}.py "$bundle"
cp scripts/gpu-node.sh "$bundle/run"
cp -rL "$environment"/include/{CLI,eigen3,fmt,nlohmann,openssl,xtensor,xtl,yaml-cpp} "$bundle/deps/include"
cp -P "$environment"/lib/lib{crypto,fmt,stdc++,yaml-cpp}.so* "$bundle/deps/lib"

tar -czf "$archive" -C "$scratch" dart-gpu-bundle
echo "$archive ($(du -h "$archive" | cut -f1)). On the node: tar xf $(basename "$archive") && dart-gpu-bundle/run"
