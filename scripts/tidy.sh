#!/bin/bash
# tidy.sh COMPILER SOURCE OPTION...: clang-tidy on one source, unless it has passed with these very headers and tools.
set -euo pipefail
compiler=$1
source=$2
shift 2

# -MG lets the libraries' headers be absent: the environment files stand for them.
mapfile -t read_files < <("$compiler" -std=c++23 -nostdinc -I. -MM -MG "$source" |
  grep -oE '\b(common|stages|tests)/[^ ]+' | sed 's/\.inc$//')
key=$(cat "${read_files[@]}" .clang-tidy .ci/environment.yml environment.yml scripts/{lint,tidy}.sh | sha256sum)
passed=build/lint/passed/${key%% *}
[[ ! -e $passed ]] || exit 0

clang-tidy --quiet -p build/lint "$source" "$@"
touch "$passed"
