#!/usr/bin/env bash
# Cross-compiles for aarch64, and runs the C tests under qemu-user. Debian's arm64 libraries are
# unpacked under build/, so the machine's own packages do not change.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/build/aarch64
sysroot=$work/sysroot

unpack_libraries() {
    local packages apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o Dir::State="$work/apt" -o Dir::State::status="$work/apt/status" -o Dir::Cache="$work/apt"
        -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true)
    mapfile -t packages < <(grep -o '^lib[^ ]*' cmake/libraries.txt)
    mkdir -p "$work"/apt/{lists,archives}/partial "$sysroot.partial"
    touch "$work/apt/status"
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends "${packages[@]}" libcmocka-dev
    for package in "$work"/apt/archives/*.deb; do dpkg-deb -x "$package" "$sysroot.partial"; done
    find "$sysroot.partial" -lname '/*' -printf '%p %l\n' |
        while read -r link target; do ln -sfnr "$sysroot.partial$target" "$link"; done
    mv "$sysroot.partial" "$sysroot"
}

[[ -d $sysroot ]] || unpack_libraries
cmake -S . -B "$work" -G Ninja --log-level=WARNING -DHOSTCANN_WERROR=ON -DHOSTCANN_TESTS=ON \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_SYSROOT="$sysroot" \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
    -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER \
    -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY \
    -DCMAKE_CROSSCOMPILING_EMULATOR="qemu-aarch64;-L;$sysroot"
cmake --build "$work"
env -u LD_LIBRARY_PATH ctest --output-on-failure --timeout 600 --test-dir "$work" "$@"
