#!/bin/sh
# create-environment.sh FILE FOLDER: makes a conda environment, with whichever tool is at hand.
set -eu
file=$1
folder=$2

fetch_micromamba() {
  case $(uname -m) in
    x86_64) platform=linux-64 ;;
    *) platform=linux-$(uname -m) ;;
  esac
  url=${MICROMAMBA_URL:-https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-$platform}
  echo "No micromamba, mamba or conda is on the PATH; fetching $url" >&2
  mkdir -p "$(dirname "$1")"
  if command -v curl >/dev/null; then curl -fsSL -o "$1.partial" "$url"; else wget -q -O "$1.partial" "$url"; fi
  chmod +x "$1.partial"
  mv "$1.partial" "$1"
}

if ! tool=$(command -v micromamba || command -v mamba || command -v conda); then
  MAMBA_ROOT_PREFIX=$(dirname "$folder")/micromamba
  export MAMBA_ROOT_PREFIX
  tool=$MAMBA_ROOT_PREFIX/micromamba
  test -x "$tool" || fetch_micromamba "$tool"
fi

rm -rf "$folder"
echo "Creating $folder from $file" >&2
"$tool" env create --yes --quiet --prefix "$folder" --file "$file"
touch "$folder/.made"
