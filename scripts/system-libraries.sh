#!/bin/sh
# Install the system libraries that Open3D loads, or print the command that does.
# Usage: system-libraries.sh PYTHON
set -eu
python=$1

"$python" -c 'import open3d' 2>/dev/null && exit 0

packages=$("$python" -c 'import regpipe.dependencies as d; print(d.OPEN3D_DEBIAN_PACKAGES)')
install="apt-get update -qq && apt-get install -y -qq --no-install-recommends $packages"
if command -v apt-get >/dev/null; then
    if [ "$(id -u)" = 0 ]; then
        sh -c "$install" || true
    elif sudo -n true 2>/dev/null; then
        sudo sh -c "$install" || true
    fi
fi

exec "$python" -c '
import sys
from regpipe import dependencies, errors
try:
    dependencies.import_open3d()
except errors.DependencyError as error:
    sys.exit(str(error))'
