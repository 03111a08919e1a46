"""Names the argument at fault when a kernel without annotations does not compile for what it was given."""

import ast

from ._errors import ArgumentError, CompileError
from ._source import Source, parse_definition


def blame_argument(error: BaseException, source: Source, ranks: dict[str, int]) -> BaseException:
    """The error to raise. `ranks` has the axes of each array argument, and -1 for each number."""
    if not isinstance(error, CompileError) or error.line is None or error.file != source.file:
        return error
    if (definition := parse_definition(source)) is None:
        return error
    parents = {child: node for node in ast.walk(definition) for child in ast.iter_child_nodes(node)}
    names = [node for node in parents if isinstance(node, ast.Name) and node.id in ranks]
    rebound = {name.id for name in names if not isinstance(name.ctx, ast.Load)}
    line, column = error.line - source.line + definition.lineno, (error.column or 1) - 1
    for name in sorted(names, key=lambda name: name.col_offset):
        if name.lineno == line and name.col_offset >= column and name.id not in rebound:
            rank = ranks[name.id]
            if use := _misuse(name, rank, parents):
                given = "a number" if rank < 0 else f"a {rank}-d array"
                text = f"kernel '{definition.name}': argument '{name.id}' is {given}, but is used as {use}\n{error}"
                blamed = ArgumentError(text)
                vars(blamed).update(vars(error))
                return blamed
    return error


def _misuse(node: ast.AST, rank: int, parents: dict[ast.AST, ast.AST]) -> str | None:
    """What the code takes the value for, if that is not what it is."""
    indices = 0
    while isinstance(outer := parents[node], ast.Subscript) and outer.value is node:
        entries = outer.slice.elts if isinstance(outer.slice, ast.Tuple) else [outer.slice]
        if rank < 0 or any(isinstance(entry, ast.Slice | ast.Starred) for entry in entries):
            return "an array" if rank < 0 else None
        if any(isinstance(entry, ast.Constant) and entry.value is None for entry in entries):
            return None
        node, indices = outer, indices + len(entries)
    is_operand = isinstance(outer, ast.BinOp | ast.UnaryOp) or (
        isinstance(outer, ast.Compare) and not isinstance(outer.ops[0], ast.Is | ast.IsNot | ast.In | ast.NotIn)
    )
    if rank >= 0 and (indices > rank or (is_operand and indices < rank)):
        return f"a {indices}-d array" if indices else "a number"
    return None
