#!/usr/bin/env bash
# Makes FOLDER/python: Debian's Python for arm64 under qemu, with this project's dependencies.
# It needs Debian's apt, but not root, and changes nothing outside FOLDER.
# Usage: tests/arm.sh FOLDER PIP
set -euo pipefail
folder=$(realpath -m "$1") pip=$2 project=$(realpath "$(dirname "$0")/..")

unpack() {  # an architecture, a folder, and packages, which come with all that they depend on
    local state=$folder/apt-$1 deb
    mkdir -p "$state"/{lists,archives}/partial "$2" && touch "$state/status"
    local apt=(
        apt-get -qq -o APT::Architecture="$1" -o APT::Architectures="$1" -o Dir::State="$state"
        -o Dir::State::status="$state/status" -o Dir::Cache="$state" -o APT::Sandbox::User="$(id -un)"
    )
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends "${@:3}"
    for deb in "$state"/archives/*.deb; do dpkg -x "$deb" "$2"; done
    rm -r "$state"
}

rm -rf "$folder"/{host,guest,packages}
unpack "$(dpkg --print-architecture)" "$folder/host" qemu-user-static
unpack arm64 "$folder/guest" python3 libstdc++6 libgomp1

# LLVM names the CPU by this file: a Neoverse N1, as in Graviton 2.
mkdir -p "$folder/guest/proc"
printf 'processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd0c\n' > "$folder/guest/proc/cpuinfo"

version=$(readlink "$folder/guest/usr/bin/python3")
"$pip" install -q --disable-pip-version-check --no-compile --target "$folder/packages" --only-binary=:all: \
    --python-version "${version#python}" --platform=manylinux{_2_28,_2_27,_2_24,2014}_aarch64 \
    "$project" pandas pytest
rm -r "$folder"/packages/vecinos*  # the tests take it from the source

cat > "$folder/python.new" <<END
#!/bin/sh
export PYTHONHOME="$folder/guest/usr" PYTHONPATH="$project/src:$folder/packages"
export NUMBA_CACHE_DIR="$folder/kernels" QEMU_CPU="\${QEMU_CPU:-neoverse-n1}"
exec "$folder/host/usr/bin/qemu-aarch64-static" -L "$folder/guest" -0 "$folder/python" \\
    "$folder/guest/usr/bin/$version" "\$@"
END
chmod +x "$folder/python.new" && mv "$folder/python.new" "$folder/python"
