#!/bin/bash
# tidy.sh COMPILER SOURCE OPTION...: clang-tidy on one source, unless it has passed with these very headers and tools.
set -euo pipefail
compiler=$1
source=$2
shift 2

# The libraries' headers are left out, and -MG lets them be absent: the environment files stand for them.
rule=$("$compiler" -std=c++23 -I. -MM -MG "$source")
mapfile -t read_files < <(grep -oE '\b(common|stages|tests)/[^ ]+' <<<"$rule" | sed 's/\.inc$//')
key=$(cat "${read_files[@]}" .clang-tidy .ci/environment.yml environment.yml scripts/{lint,tidy}.sh | sha256sum)
passed=build/lint/passed/${key%% *}
[[ ! -e $passed ]] || exit 0

clang-tidy --quiet -p build/lint "$source" "$@"
touch "$passed"
