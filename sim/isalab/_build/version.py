"""What tells this isalab's programs from those of any other version."""

import functools
from pathlib import Path

from isalab._base import cache
from isalab._base.library import WORKLOADS
from isalab._build import compilers

_PACKAGE = Path(__file__).parent.parent
_NOT_DECIDING = ("_cli", "_data", "_discover", "_papers", "_report")


@functools.cache
def own_digest() -> str:
    """Of all of isalab that can decide a program or its cycles."""
    package = (
        path
        for pattern in ("_*/**/*.py", "_workloads/**/*.toml", "_boundary.py", "_engine*")
        for path in _PACKAGE.glob(pattern)
    )
    package = (path for path in package if path.relative_to(_PACKAGE).parts[0] not in _NOT_DECIDING)
    files = sorted(path for path in (*package, *WORKLOADS.rglob("*")) if path.is_file())
    return cache.digest(compilers.pinned_version(), *(path.read_bytes() for path in files))
