#!/usr/bin/env bash
# Installs whatever is missing for a purpose, and says what it installs.
# usage: scripts/setup.sh build|wheel|demo|torch|c-test|test|lint|bench|fuzz|aarch64
set -euo pipefail
cd "$(dirname "$0")/.."

mapfile -t packages < <(grep -o '^lib[^ ]*' cmake/libraries.txt)
packages+=(gcc g++ libc6-dev binutils cmake ninja-build protobuf-c-compiler python3)
case "$1" in
build) ;;
wheel | demo | torch) packages+=(python3-venv) ;;
c-test) packages+=(libcmocka-dev) ;;
test) packages+=(python3-venv pkgconf libcmocka-dev iproute2 chromium chromium-driver) ;;
lint) packages+=(python3-venv clang-format clang-tidy libcmocka-dev ocl-icd-opencl-dev libopenmpi-dev) ;;
bench) packages+=(python3-venv ocl-icd-opencl-dev pocl-opencl-icd libopenmpi-dev openmpi-bin iproute2 time ffmpeg) ;;
fuzz) packages+=(python3-venv clang libclang-rt-14-dev llvm) ;;
aarch64) packages=(cmake ninja-build protobuf-c-compiler python3 binutils g++-aarch64-linux-gnu qemu-user) ;;
*) echo "usage: $0 build|wheel|demo|torch|c-test|test|lint|bench|fuzz|aarch64" >&2 && exit 2 ;;
esac

install_system_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "Not a Debian system: make sure that you have the equivalents of ${packages[*]}"
        return
    fi
    local missing=() as_root=()
    for package in "${packages[@]}"; do
        [[ $(dpkg-query -W -f='${Status}' "$package" 2>/dev/null) == *"ok installed"* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        as_root=(sudo)
        if ! sudo -p "[sudo] password, to install ${missing[*]}: " true 2>/dev/null; then
            echo "Some system packages are missing. Run this as root, and try again:" >&2
            echo "  apt-get update && apt-get install --no-install-recommends ${missing[*]}" >&2
            exit 1
        fi
    fi
    echo "Installing system packages: ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

install_python_packages() {
    local list=requirements/$1.txt stamp=.venv/installed-$1
    if ! cat requirements/*.txt | cmp -s - "$stamp"; then
        [[ -x .venv/bin/pip ]] || python3 -m venv .venv
        echo "Installing into .venv: the Python packages in $list"
        .venv/bin/pip install --quiet --no-compile --requirement "$list"
        cat requirements/*.txt >"$stamp"
    fi
}

install_system_packages
[[ $1 == build || $1 == c-test || $1 == aarch64 ]] || install_python_packages "$1"
