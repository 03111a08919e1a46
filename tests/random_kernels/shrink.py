"""Makes a failing kernel small, by edits to its syntax tree that keep it failing in the same way."""

import ast

from generator import used_parameters


def smaller_forms(node):
    """What may stand in a node's place in its parent."""
    if isinstance(node, ast.stmt):
        # A `while` loop's first statement counts it down, and must stay.
        if not (isinstance(node, ast.AugAssign) and ast.unparse(node.target).startswith("i")):
            yield []
        if isinstance(node, ast.If | ast.For | ast.While):
            yield from (block for block in (node.body, node.orelse) if block)
    elif isinstance(node, ast.expr) and not isinstance(node, ast.Name | ast.Constant | ast.Attribute | ast.Tuple):
        # Threads would race if `t` were not each one's own id.
        if isinstance(getattr(node, "ctx", None), ast.Store):
            return
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "wg.thread_id":
            return
        if not isinstance(node, ast.Subscript):
            yield from ([child] for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))
        yield [ast.Name("t")]
        yield [ast.Constant(1)]


def shrink_within(node, still_fails):
    for field, value in list(ast.iter_fields(node)):
        if (isinstance(node, ast.While) and field == "test") or (isinstance(node, ast.Subscript) and field == "value"):
            continue
        is_list = isinstance(value, list)
        children = value if is_list else [value]
        for position in reversed(range(len(children))):
            for form in smaller_forms(children[position]):
                edited = children[:position] + form + children[position + 1 :]
                setattr(node, field, edited if is_list else edited[0])
                if still_fails():
                    children = edited
                    break
            setattr(node, field, children if is_list else children[0])
        for child in reversed(children):
            if isinstance(child, ast.AST):
                shrink_within(child, still_fails)


def shrink(source, fails):
    """`fails` says whether a source, which may be invalid, still shows the fault."""
    tree, smallest = ast.parse(source), None
    kernel = tree.body[-1]

    def still_fails():
        kernel.args.args = [ast.arg(name) for name in used_parameters(map(ast.unparse, kernel.body))]
        return fails(ast.unparse(tree) + "\n")

    while smallest != source:
        smallest = source
        shrink_within(tree, still_fails)
        still_fails()
        source = ast.unparse(tree) + "\n"
    return source
