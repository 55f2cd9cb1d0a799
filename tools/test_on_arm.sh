#!/usr/bin/env bash
# Runs the kernel and runtime tests on an AArch64 Python under qemu, which is the only check of NEON's answers on x86.
#
#   test_on_arm.sh PYTHON FOLDER     PYTHON has pip; the ARM files are kept in FOLDER
#
# Needs Debian or Ubuntu, and their qemu-user.
set -euo pipefail
python=$1
mkdir -p "$2"
folder=$(cd "$2" && pwd)
root=$folder/root
command -v qemu-aarch64 > /dev/null || { echo "qemu-aarch64 is missing: apt-get install qemu-user" >&2; exit 1; }

if [ ! -e "$folder/.ready" ]; then
  # A package state of its own leaves the system's alone.
  mkdir -p "$folder"/apt/{lists,archives}/partial
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
    -o Dir::State="$folder/apt" -o Dir::Cache="$folder/apt" -o Dir::State::status=/dev/null -o Debug::NoLocking=1)
  "${apt[@]}" update
  "${apt[@]}" install -y --download-only --no-install-recommends python3 libstdc++6
  for package in "$folder"/apt/archives/*.deb; do dpkg -x "$package" "$root"; done
  version=$(basename "$(readlink "$root/usr/bin/python3")")
  "$python" -m pip install -q --target "$folder/packages" --python-version "${version#python}" --only-binary :all: \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    numpy llvmlite protobuf flatbuffers pillow click rich pyyaml threadpoolctl pytest
  touch "$folder/.ready"
fi

run() {
  PYTHONPATH=src:$folder/packages PYTHONHOME=$root/usr \
    qemu-aarch64 -cpu "$1" -L "$root" "$root/usr/bin/python3" -m pytest -q -p no:cacheprovider "${@:2}"
}
run cortex-a72 tests/kernels tests/test_threads.py tests/test_demo.py
run max,sve=off,pauth=off tests/kernels/test_narrow.py -k "neon-dot or neon-i8mm"
