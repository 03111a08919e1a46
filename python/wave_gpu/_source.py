"""Finds the text of a function.

Python keeps only bytecode, and the file may have been edited since, or never have existed. So every text that might
hold the function is searched, and a match counts only if it compiles to the bytecode that Python is running.
"""

import ast
import itertools
import linecache
import os
import sys
import time
import unicodedata
from collections.abc import Iterable, Iterator
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ._errors import CompileError

_IMPORTED_AT = time.time()
_FUTURE_ANNOTATIONS = 0x1000000
_HINT = "put it in a file, or pass its text to wave_gpu.compile(source)"
_PLACEHOLDER_FILES = ("<string>", "<stdin>")

_texts: WeakKeyDictionary[FunctionType, list[list[str]]] = WeakKeyDictionary()
"""For each kernel, the lines of every text that might have held it when it was defined."""


class Source(NamedTuple):
    """A `def` or a `lambda` as it stands in its file, indentation included."""

    text: str
    file: str
    line: int


def remember(function: FunctionType) -> None:
    """Keeps the text around a function that was just defined, before it is edited or out of reach."""
    if function not in _texts:
        _texts[function] = list(_present_texts(function))


def source_of(function: FunctionType, kernel: FunctionType | None = None) -> Source:
    """The text that a function was made from, which may be among those remembered for the kernel that calls it."""
    code = function.__code__
    is_beside = kernel is not None and kernel is not function and kernel.__code__.co_filename == code.co_filename
    remembered = _texts.get(function, []) + (_texts.get(kernel, []) if kernel and is_beside else [])
    search = _find_lambda if code.co_name == "<lambda>" else _find_definition
    for lines in itertools.chain(remembered, _present_texts(function)):
        if found := search(function, lines):
            return found
    if found := _rewritten_on_import(function):
        return found
    if os.path.isfile(code.co_filename):
        problem = f"{code.co_filename} has changed since `{code.co_name}` was defined"
        hint = "reload the module or restart Python, or pass the text to wave_gpu.compile(source)"
    else:
        problem, hint = f"Python has not kept the source of `{code.co_name}`", _HINT
    error = CompileError(f"{code.co_filename}:{code.co_firstlineno}: {problem}\nhint: {hint}")
    error.file, error.line, error.hint = code.co_filename, code.co_firstlineno, hint
    raise error


def _present_texts(function: FunctionType) -> Iterator[list[str]]:
    code = function.__code__
    linecache.checkcache(code.co_filename)
    if lines := linecache.getlines(code.co_filename, function.__globals__):
        yield lines
    if not lines or code.co_filename in _PLACEHOLDER_FILES:
        mark = "lambda" if code.co_name == "<lambda>" else f"def {code.co_name}"
        yield from (text.splitlines(keepends=True) for text in _loose_texts() if mark in text)


def _loose_texts() -> Iterator[str]:
    """Wherever code without a file may have come from: `python -c`, the REPL, standard input and `exec`."""
    for argument in sys.orig_argv[1:]:
        yield argument.removeprefix("-c")
    if readline := sys.modules.get("readline"):
        entries = range(1, readline.get_current_history_length() + 1)
        yield "".join(f"{readline.get_history_item(entry) or ''}\n" for entry in entries)
    if hasattr(os, "pread"):
        try:
            yield os.pread(0, min(os.fstat(0).st_size, 1 << 24), 0).decode()
        except (OSError, UnicodeDecodeError):
            pass
    frame: FrameType | None = sys._getframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__package__") != __package__:
            values = [*frame.f_code.co_consts, *frame.f_locals.values(), *frame.f_globals.values()]
            yield from (value for value in values if type(value) is str)


def _defined(line: str) -> str | None:
    """The name of the function whose `def` starts on this line. A regular expression would cost a first call 1 ms."""
    words = line.replace("(", " ").replace("[", " ").replace("\\", " ").split()
    words = words[1:] if words[:1] == ["async"] else words
    return words[1] if len(words) > 1 and words[0] == "def" else None


def _blocks(code: CodeType, lines: list[str]) -> Iterator[tuple[int, str]]:
    """Each `def` with this function's name, and the index of its first line; the likeliest comes first."""
    # Python reads names in this form, so that a micro sign is a Greek mu.
    as_read = (unicodedata.normalize("NFKC", line) for line in lines)
    starts = [index for index, line in enumerate(as_read) if code.co_name in line and _defined(line) == code.co_name]
    expected = code.co_firstlineno - 1
    for start in sorted(starts, key=lambda index: (index < expected, abs(index - expected))):
        if text := _block_at(code, lines, start):
            yield start, text


def _block_at(code: CodeType, lines: list[str], start: int) -> str | None:
    def depth(line: str) -> int:
        return len(line) - len(line.lstrip())

    for end in range(start + 1, len(lines) + 1):
        following = lines[end] if end < len(lines) else None
        if following is None or (following.strip()[:1] not in ("", "#") and depth(following) <= depth(lines[start])):
            # A line inside brackets or a string may be indented less than the `def` without ending it.
            text = "".join(lines[start:end]).rstrip() + "\n"
            if any(_compile(code, _enclosed(code, text))):
                return text
    return None


def parse_definition(source: Source) -> ast.FunctionDef | None:
    """Python's syntax tree of the source, unless it is a lambda."""
    nodes = ast.walk(ast.parse(f"if 1:\n{source.text}" if source.text[0].isspace() else source.text))
    return next((node for node in nodes if isinstance(node, ast.FunctionDef)), None)


def _find_definition(function: FunctionType, lines: list[str]) -> Source | None:
    code = function.__code__
    for _, text in _blocks(code, lines):
        if twin := _match(code, _compiled_alone(function, text)):
            # Count back from the end, since the text may have moved, and code begins at its first decorator.
            line = _last_line(code) - (_last_line(twin) - twin.co_firstlineno)
            return Source(text, code.co_filename, max(line, code.co_firstlineno))
    if twin := _match(code, _compile(code, "".join(lines))):
        return _definition_of(twin, lines, shift=code.co_firstlineno - twin.co_firstlineno)
    return None


def _definition_of(code: CodeType, lines: list[str], shift: int = 0) -> Source | None:
    """The `def` at the place where code says that it is."""
    for start, text in _blocks(code, lines):
        if code.co_firstlineno <= start + 1 <= _last_line(code):
            return Source(text, code.co_filename, start + 1 + shift)
    return None


def _last_line(code: CodeType) -> int:
    return max(line or 0 for _, _, line in code.co_lines())


def _find_lambda(function: FunctionType, lines: list[str]) -> Source | None:
    code, whole = function.__code__, "".join(lines)
    try:
        lambdas = [node for node in ast.walk(ast.parse(whole)) if isinstance(node, ast.Lambda)]
    except (SyntaxError, ValueError):
        return None
    for node in sorted(lambdas, key=lambda node: abs(node.lineno - code.co_firstlineno)):
        text = ast.get_source_segment(whole, node) or ""
        text = " " * node.col_offset + (f"({text})\n" if "\n" in text else f"{text}\n")
        if _match(code, _compiled_alone(function, text)):
            return Source(text, code.co_filename, code.co_firstlineno)
    return None


def _enclosed(code: CodeType, text: str) -> str:
    if not text[0].isspace() and not code.co_freevars:
        return text
    header = f"def {code.co_name.strip('<>')}_scope({', '.join(code.co_freevars)}):\n"
    return header + (text if text[0].isspace() else f" {text}")


def _compiled_alone(function: FunctionType, text: str) -> Iterator[CodeType]:
    """Compiles a definition without the rest of its file, which is much quicker than compiling all of it."""
    code, scope = function.__code__, function.__globals__
    # A call through a name is compiled differently if the same piece of source imports that name.
    known = tuple(name for name in code.co_names if name in scope)
    modules = tuple(name for name in known if isinstance(scope[name], ModuleType))
    for imported in dict.fromkeys([modules, (), known]):
        compiled = _compile(code, "".join(f"import {name}\n" for name in imported) + _enclosed(code, text))
        # Only the outermost of that name: any other is a function inside this text.
        yield from itertools.islice((each for each in compiled if each.co_name == code.co_name), 1)


def _compile(like: CodeType, text: str) -> Iterator[CodeType]:
    try:
        pending = [compile(text, like.co_filename, "exec", like.co_flags & _FUTURE_ANNOTATIONS, dont_inherit=True)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    while pending:
        yield (code := pending.pop())
        pending += (constant for constant in code.co_consts if isinstance(constant, CodeType))


def _match(code: CodeType, candidates: Iterable[CodeType]) -> CodeType | None:
    wanted = _meaning(code)
    return next((other for other in candidates if other.co_name == code.co_name and _meaning(other) == wanted), None)


def _meaning(code: CodeType) -> tuple[object, ...]:
    # `repr` tells 1 from 1.0 and 0.0 from -0.0.
    constants = [_meaning(value) if isinstance(value, CodeType) else repr(value) for value in code.co_consts]
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    return code.co_code, constants, code.co_names, code.co_varnames, code.co_freevars, counts


def _rewritten_on_import(function: FunctionType) -> Source | None:
    """pytest and some notebooks alter code as they load it, so it matches no text. Trust text that cannot be newer."""
    code = function.__code__
    lines = linecache.getlines(code.co_filename, function.__globals__)
    if os.path.isfile(code.co_filename):
        loader, status = function.__globals__.get("__loader__"), os.stat(code.co_filename)
        if loader is None or type(loader) is SourceFileLoader or min(status.st_mtime, status.st_ctime) > _IMPORTED_AT:
            return None
    elif code.co_filename in _PLACEHOLDER_FILES:
        return None
    return _definition_of(code, lines)
