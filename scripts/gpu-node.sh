#!/bin/sh
# The bundle's `run`: builds the network stages against this node's PyTorch, checks them and times them.
# PYTHON names the interpreter that has PyTorch.
set -eu
cd "$(dirname "$0")"
python=${PYTHON:-python3}
torch=$("$python" -c 'import torch; print(torch.__path__[0])')

cmake -S . -B build -DDART_GEO=OFF -DCMAKE_PREFIX_PATH="$PWD/deps;$torch" -DDART_CXX_RUNTIME="$PWD/deps/lib/libstdc++.so.6"
cmake --build build --parallel "$(nproc)"
"$python" gpu_check.py build/bin
