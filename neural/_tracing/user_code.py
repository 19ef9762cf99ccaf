"""Telling a user's Python code from the libraries' and from ours."""

import sysconfig
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FrameType
from typing import NamedTuple

_LIBRARIES = ("torch", "numpy", "einops", "automata", "neural")


class Site(NamedTuple):
    """A place in the user's code, and what is done there."""

    code: CodeType | None
    line: int
    offset: int
    action: str

    @classmethod
    def of(cls, frame: FrameType | None, action: str) -> "Site":
        """The user's innermost call that led to this frame."""
        while frame is not None and not is_users(frame):
            # Above the call of the forward pass, the user's code is only asking about the model.
            frame = None if frame.f_code.co_qualname == "Forward.outputs_of" else frame.f_back
        if frame is None:
            return cls(None, 0, 0, action)
        return cls(frame.f_code, frame.f_lineno or 0, frame.f_lasti, action)

    def __str__(self) -> str:
        return "the model" if self.code is None else f"line {self.line} of {Path(self.code.co_filename).name}"


def is_users(frame: FrameType) -> bool:
    """The methods that dataclasses and named tuples generate have no file of their own."""
    name, scope = frame.f_code.co_filename, frame.f_globals
    if name != "<string>":
        return _is_users_file(name)
    return not scope.get("__name__", "").startswith("namedtuple_") and _is_users_file(
        scope.get("__file__", name)
    )


@cache
def _is_users_file(name: str) -> bool:
    path = Path(name)
    specs = filter(None, map(find_spec, _LIBRARIES))
    folders = [folder for spec in specs for folder in spec.submodule_search_locations or ()]
    is_installed = "site-packages" in path.parts or "dist-packages" in path.parts
    is_standard = name.startswith("<frozen") or (
        path.is_relative_to(sysconfig.get_path("stdlib")) and not is_installed
    )
    return not is_standard and not any(map(path.is_relative_to, folders))
