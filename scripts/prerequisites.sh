#!/bin/sh
# Names each prerequisite that is missing. The argument is the Python to use.
python=$1
status=0
missing() {
    echo "Missing prerequisite: $1" >&2
    status=1
}

if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    missing "Python 3.11 or newer. '$python' is not one; 'make PYTHON=python3.12' picks another."
elif ! "$python" -c 'import ensurepip, venv' 2>/dev/null; then
    missing "Python's venv module, which Debian and Ubuntu package as python3-venv."
fi

rust=$(cargo --version 2>/dev/null)
minor=${rust#cargo 1.}
if [ -z "$rust" ]; then
    missing "Rust 1.88 or newer: there is no 'cargo' on the PATH. rustup installs it."
elif [ "${minor%%.*}" -lt 88 ]; then
    missing "Rust 1.88 or newer, not $rust. 'rustup update' brings it up to date."
fi
exit $status
