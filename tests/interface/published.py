"""Describes the public interface, one promise a line. Running this file records new promises, and drops none."""

import ast
import importlib
import importlib.util
import inspect
import re
import sys
import typing
from pathlib import Path

FOLDER = Path(__file__).parent
HEADER = "wave.h"
MODULES = [f"wave_gpu{part}" for part in ("", ".random", ".lang", ".ops", ".torch", ".torch.optim")]
# What Python itself puts in classes, which differs between its versions.
BOOKKEEPING = {"__new__", "__getnewargs__", "__replace__", "__annotate_func__", "__subclasshook__", "__repr__"}
# What the package's own modules use, and the constructors of objects that only WAVE makes.
PLUMBING = re.compile(
    r".*\.(__setattr__|__delattr__|Kernel\.__call__|location|problem|(Expr|Symbol)\.(args|is_\w+|label|leaves|number|op|rewrite)"
    r"|(CompoundArray|Vector|VectorType|DType|Device|Graph|Module|Expr|Tile|Fallback|\w*Kernel|\w*Report)\.__init__)"
)


def signature_of(function):
    """Its parameters without annotations. A default that is no plain constant reads `...`."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return ""
    plain = []
    for each in parameters:
        if typing.get_origin(each.annotation) is typing.Unpack:
            keys = typing.get_args(each.annotation)[0].__annotations__
            plain += [inspect.Parameter(key, each.KEYWORD_ONLY, default=...) for key in keys]
            continue
        is_plain = each.default is each.empty or isinstance(each.default, int | float | str | tuple | None)
        plain.append(each.replace(annotation=each.empty, default=each.default if is_plain else ...))
    return str(inspect.Signature(plain)).replace("Ellipsis", "...")


def describe_class(path, cls):
    yield path
    for base in cls.__mro__:
        # The extension's classes say that they are built in.
        if not base.__module__.startswith("wave_gpu") and base.__name__ in vars(sys.modules[base.__module__]):
            if base in cls.__bases__ and base is not object:
                yield f"{path} is {base.__name__}"
            continue
        if base is not cls and issubclass(cls, Exception):
            yield f"{path} is {base.__name__}"
        for name in [*vars(base), *inspect.get_annotations(base)]:
            member = getattr(cls, name, None)
            is_special = name.endswith("__") and inspect.isfunction(member) and name not in BOOKKEEPING
            if (is_special or not name.startswith("_")) and not PLUMBING.fullmatch(f"{path}.{name}"):
                yield f"{path}.{name}{signature_of(member) if inspect.isroutine(member) else ''}"


def describe_module(name):
    module = importlib.import_module(name)
    # `__all__` leaves out names such as `sum`, so that a star import hides nothing of Python's.
    beside = vars(module) if hasattr(module, "__path__") else {}
    for each in {*module.__all__, *(key for key in beside if key in vars(sys.modules["builtins"]))}:
        value, path = getattr(module, each), f"{name}.{each}"
        if inspect.isclass(value):
            yield from describe_class(path, value)
        elif not each.startswith("_"):
            yield path + (signature_of(value) if inspect.isroutine(value) else "")


def describe_header():
    text = (FOLDER.parents[1] / "sdk-cpp/include/wave" / HEADER).read_text(encoding="utf-8")
    text = " ".join(re.sub(r'(?s:/\*.*?\*/)|^#.*|extern "C" \{', "", text, flags=re.MULTILINE).split())
    yield from re.findall(r"WAVE_\w+ = -?\w+", text)
    yield from re.findall(r"typedef struct \w+ (?:\{.*?\} )?wave_\w+_t;", text)
    yield from (f"typedef enum {name};" for name in re.findall(r"typedef enum \w+ \{.*?\} (\w+);", text))
    for result, name, parameters in re.findall(r"(?<=[;}] )([\w *]+ )(wave_\w+)\(([^)]*)\)(?:;| \{)", text):
        if result != "return ":
            yield result + name + re.sub(r" \w+(?=[,)\[])", "", f"({parameters});")


def present(part):
    return set(describe_header() if part == HEADER else describe_module(part))


def recorded(part):
    path = FOLDER / f"{part}.txt"
    return set(path.read_text(encoding="utf-8").splitlines() if path.exists() else [])


def parameters_of(line):
    """The name, default and position of each parameter, and whether a call may name it."""
    found = ast.parse(f"def f{line[line.index('(') :]}: ...").body[0].args
    ordered = found.posonlyargs + found.args
    defaults = [None] * (len(ordered) - len(found.defaults)) + found.defaults + found.kw_defaults
    for at, (each, default) in enumerate(zip(ordered + found.kwonlyargs, defaults, strict=True)):
        name = None if each in found.posonlyargs else each.arg
        yield name, at if each in ordered else None, default and ast.unparse(default)
    yield from ((mark, None, "...") for mark, has in (("*", found.vararg), ("**", found.kwarg)) if has)


def keeps(new, old):
    """Whether every call that `old` allows means the same under `new`."""
    if new == old or old.endswith(";") or "(" not in new or new.partition("(")[0] != old.partition("(")[0]:
        return new == old
    offered = list(parameters_of(new))
    for promised in parameters_of(old) if "(" in old else []:
        same = [now for now in offered if all(was in (None, now[at]) for at, was in enumerate(promised))]
        if not same:
            return False
        offered.remove(same[0])
    return all(default is not None for _, _, default in offered)


def broken(promises, lines):
    return sorted(old for old in promises - lines if not any(keeps(new, old) for new in lines))


if __name__ == "__main__":
    for part in [HEADER, *MODULES]:
        if ".torch" in part and not importlib.util.find_spec("torch"):
            print(f"{part} is left as it was: PyTorch is not installed")
            continue
        lines = present(part)
        if lost := broken(recorded(part), lines):
            sys.exit("\n".join(["Programs may rely on these:", *lost]))
        (FOLDER / f"{part}.txt").write_text("".join(f"{line}\n" for line in sorted(lines)), encoding="utf-8")
