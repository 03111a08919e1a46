"""Finds the user's line, and points errors at it."""

import dis
import itertools
import linecache
import ntpath
import sys
from types import CodeType, FrameType
from typing import Final, NamedTuple

from .. import _native
from .._dtypes import DType
from .._errors import CompileError

_CAST: Final = DType.__call__.__code__


class Location(NamedTuple):
    """A place in the user's code."""

    code: CodeType
    line: int
    offset: int
    """In the bytecode. It gives the columns, which only an error needs."""

    @property
    def file(self) -> str:
        return self.code.co_filename

    @property
    def file_name(self) -> str:
        """The file without its folders, which a binary must not hold. `ntpath` knows both kinds of slash."""
        return ntpath.basename(self.file)

    def error(self, problem: str, hint: str | None = None) -> CompileError:
        """An error in the compiler's form: the place, the line, a caret and a hint."""
        position = next(itertools.islice(self.code.co_positions(), self.offset // 2, None), (None,) * 4)
        first, last, left, right = position
        source = linecache.getline(self.file, self.line).rstrip()
        if first != self.line or left is None:
            left, last = len(source) - len(source.lstrip()), None
        end = right if last == first and right is not None else len(source.encode())
        return _native.compile_error(problem, hint, self.file, self.line, source, (left, end))


def here() -> Location:
    """The innermost line outside this package, and outside a cast such as `f16(x)`."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back and (frame.f_globals.get("__package__") == __package__ or frame.f_code is _CAST):
        frame = frame.f_back
    return Location(frame.f_code, frame.f_lineno, frame.f_lasti)


def is_users_comparison(frame: FrameType) -> bool:
    """Whether a frame outside this package is at `==` or its kind, and not at `in` or in a call such as `index`."""
    opcode = frame.f_code.co_code[frame.f_lasti]
    return frame.f_globals.get("__package__") != __package__ and opcode == dis.opmap["COMPARE_OP"]


def placed(error: CompileError, location: Location | None = None) -> CompileError:
    """An error of the builder's, on the user's line unless it has a place of its own."""
    return (location or here()).error(error.problem, error.hint) if error.file is None else error


def mistake(problem: str, hint: str | None = None) -> CompileError:
    """An error on the user's present line."""
    return here().error(problem, hint)
