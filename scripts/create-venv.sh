#!/bin/sh
# Usage: create-venv.sh PYTHON FOLDER. Makes a virtual environment with pip, without root.
set -eu
python=$1 venv=$2

if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "Moorage needs Python 3.11 or later. Name one: make PYTHON=python3.12" >&2
    exit 1
fi
if "$python" -c 'import ensurepip' 2>/dev/null; then
    exec "$python" -m venv "$venv"
fi

# Debian and Ubuntu ship python3 without pip. Their wheel of it can be unpacked and run in place.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
if ! sh "$(dirname "$0")/unpack-debian-package.sh" "$scratch" python3-pip-whl; then
    echo "$python has no pip. Install it (Debian, Ubuntu: sudo apt-get install python3-venv)." >&2
    exit 1
fi
"$python" -m venv --without-pip "$venv"
wheel=$(echo "$scratch"/usr/share/python-wheels/pip-*.whl)
"$venv/bin/python" "$wheel/pip" install --quiet --no-index "$wheel"
