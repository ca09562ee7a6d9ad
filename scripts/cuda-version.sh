#!/bin/sh
# The newest CUDA that this machine's driver runs, or 13.0 where there is no driver to ask.
version=$(nvidia-smi 2>/dev/null | sed -n 's/.*CUDA Version: \([0-9][0-9.]*\).*/\1/p')
echo "${version:-13.0}"
