#!/bin/bash
# references.sh BIN FOLDER: writes what is generated from the code, under a checkout's FOLDER.
set -euo pipefail
bin=$1
folder=$2
mkdir -p "$folder"/{data-schema,docs}

"$bin/dart-run" schema >"$folder/data-schema/pipeline.schema.json"
"$bin/dart-run" settings >"$folder/docs/settings.md"

fence='```'
{
  printf '# Commands\n\nEach also takes the [common flags](running.md#flags). This page is their %s.\n' "\`--help\`"
  for program in "$bin"/dart-*; do
    printf '\n## %s\n\n%s\n' "${program##*/}" "$fence"
    "$program" --help | sed -E 's/ +$//; s|^.*/dart-|dart-|; /^ +(-h,|--version|--config|--set|--threads|--dry-run|--force|--quiet) /d; /^Settings \(see/,$d; /^$/d'
    echo "$fence"
  done
} >"$folder/docs/commands.md"
