#!/bin/bash
# lint.sh ENVIRONMENT JOBS: every formatter and linter, with the build environment's headers.
set -euo pipefail
environment=$1
jobs=$2

mapfile -t sources < <(find common stages tests -name '*.cpp' | sort)
mapfile -t headers < <(find common stages tests -name '*.h' -o -name '*.cu')
clang-format --dry-run --Werror "${sources[@]}" "${headers[@]}"
ruff format --check --quiet tests scripts
ruff check --quiet tests scripts
shellcheck scripts/*.sh tests/support/*.sh .ci/run

# Clang reads GCC's headers, but not all of its options. The libraries that nearly every source includes are parsed
# once, which halves the time, and for that all sources must have the same flags.
mkdir -p build/lint/passed
sed -E 's/ -fvect-cost-model=[a-z]*//; s/ (-O0|-fopenmp) / /g' build/compile_commands.json >build/lint/compile_commands.json
gcc=$environment/bin/g++
flags=("--gcc-install-dir=$(dirname "$("$gcc" -print-libgcc-file-name)")" "--sysroot=$("$gcc" -print-sysroot)"
  "-isystem$environment/include" -fno-caret-diagnostics)
# CUDA's headers lie beside the linters, so that the code of a CUDA build is checked too.
flags+=(-DDART_CUDA -DC10_CUDA_NO_CMAKE_CONFIGURE_FILE "-isystem$(dirname "$(command -v clang-tidy)")/../targets/x86_64-linux/include")
printf '#include <%s>\n' algorithm chrono filesystem functional map mutex ranges set nlohmann/json.hpp fmt/{format,ranges,std}.h \
  >build/lint/libraries.h
clang --no-default-config -std=c++23 -O2 -fopenmp-simd -fno-trapping-math "${flags[@]}" -fpch-instantiate-templates \
  -x c++-header build/lint/libraries.h -o build/lint/libraries.pch
flags+=(-include-pch "$PWD/build/lint/libraries.pch")
printf '%s\n' "${sources[@]}" | xargs -P "$jobs" -I {} scripts/tidy.sh "$gcc" {} "${flags[@]/#/--extra-arg=}"
