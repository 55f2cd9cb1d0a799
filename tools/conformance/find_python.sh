#!/usr/bin/env bash
# Prints the path of a Python of the given version, such as 3.7: from PATH, from pyenv, or installed into FOLDER.
# find_python.sh VERSION FOLDER
set -euo pipefail
for python in "python$1" "$(pyenv root 2> /dev/null)"/versions/"$1".*/bin/python "$2/bin/python"; do
  "$python" -c 'import sys; print(sys.executable)' 2> /dev/null && exit
done
if command -v micromamba > /dev/null; then
  micromamba create -y -q -p "$PWD/$2" -c conda-forge "python=$1" >&2
  echo "$2/bin/python"
else
  echo "Python $1 is needed. Put python$1 on PATH, or install pyenv or micromamba." >&2
  exit 1
fi
