"""Where the installed package keeps libpfnrt, for programs in C."""

import sys
from pathlib import Path

from pfnrt import _runtime

_PREFIX = Path(_runtime.__file__).parent  # in an editable install, not this file's folder
_PATTERNS = {"win32": "*pfnrt.dll", "darwin": "libpfnrt.dylib"}


def get_include() -> str:
    """Returns the folder that holds pfnrt/pfnrt.h. Its parent is a prefix for CMake."""
    return str(_PREFIX / "include")


def get_library() -> str:
    """Returns the path of the C library, libpfnrt."""
    for path in (_PREFIX / "lib").glob(_PATTERNS.get(sys.platform, "libpfnrt.so")):
        return str(path)
    raise FileNotFoundError(f"{_PREFIX / 'lib'} holds no libpfnrt: install pfnrt again, with pip")
