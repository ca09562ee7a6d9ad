#!/bin/bash
# lint.sh ENVIRONMENT JOBS: every formatter and linter, with the build environment's headers.
set -euo pipefail
environment=$1
jobs=$2

mapfile -t sources < <(find common stages tests -name '*.cpp' | sort)
mapfile -t headers < <(find common stages tests -name '*.h')
clang-format --dry-run --Werror "${sources[@]}" "${headers[@]}"
ruff format --check --quiet tests scripts
ruff check --quiet tests scripts
shellcheck scripts/*.sh tests/support/*.sh .ci/run

# Clang reads GCC's headers, but not all of its options.
mkdir -p build/lint
sed 's/ -fvect-cost-model=[a-z]*//' build/compile_commands.json >build/lint/compile_commands.json
gcc_folder=$(dirname "$("$environment/bin/g++" -print-libgcc-file-name)")
printf '%s\n' "${sources[@]}" | xargs -P "$jobs" -n 1 clang-tidy --quiet -p build/lint \
  --extra-arg="--gcc-install-dir=$gcc_folder" --extra-arg="--sysroot=$("$environment/bin/g++" -print-sysroot)" \
  --extra-arg="-isystem$environment/include" --extra-arg=-fno-caret-diagnostics
