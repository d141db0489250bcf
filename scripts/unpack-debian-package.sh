#!/bin/sh
# Usage: unpack-debian-package.sh FOLDER NAME...
# Unpacks the first of these packages that the machine's apt sources have. Needs no root.
set -eu
cd "$1"
shift

own_apt() {
    apt-get -qq -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" \
        -o APT::Sandbox::User="$(id -un)" "$@"
}

mkdir -p lists/partial
own_apt update
for name; do
    if own_apt download "$name" 2>>errors; then
        exec dpkg-deb --extract "$name"_*.deb .
    fi
done
cat errors >&2
exit 1
