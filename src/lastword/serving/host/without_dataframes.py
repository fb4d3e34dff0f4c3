"""Importing this makes pandas and pyarrow look absent. Each process of a private cluster does.

Ray loads both into every process once the `cluster` extra has installed them, and nothing on a
private cluster uses them.
"""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

_HIDDEN = ("pandas", "pyarrow")


class _Finder(PathFinder):
    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return None if name in _HIDDEN else super().find_spec(name, path, target)


sys.meta_path[:] = [_Finder if finder is PathFinder else finder for finder in sys.meta_path]
