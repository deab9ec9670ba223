"""Rules that plant one mistake in a program. They know the library's ops, but no example."""

import ast
import copy
import functools
from dataclasses import dataclass

TRANSPOSES = {"T", "mT", "transpose", "permute"}
REGROUPINGS = {"reshape", "flatten", "squeeze", "unsqueeze", "sum", "mean", "argmax"}
INDEXING = {"select", "index_select", "index_add", "index_max", "index_exclude", "scatter_add_at"}
INDEXING |= {"cross_entropy", "bincount", "embedding_bag"}
SIZED = {"Linear", "Conv2d", "LayerNorm", "BatchNorm", "reshape", "arange", "eye"}
SIZED |= {"ConvTranspose2d", "Embedding", "GroupNorm", "LSTM"}
SIZED |= {"Conv1d", "MultiHeadAttention", "RMSNorm", "RunningBatchNorm"}
SHAPED = {"zeros", "ones", "full", "normal", "randint"}


@dataclass(frozen=True)
class Mutation:
    rule: str
    tree: ast.Module
    old: ast.expr
    new: ast.expr

    @functools.cached_property
    def source(self):
        return ast.unparse(replaced(self.tree, self.old, self.new))

    def __str__(self):
        return f"line {self.old.lineno}: {ast.unparse(self.old)}  ->  {ast.unparse(self.new)}"


def called(node):
    """The name of the function or method, if this is a call."""
    if isinstance(node, ast.Call):
        return getattr(node.func, "attr", None) or getattr(node.func, "id", None)
    return None


def changed(node, **fields):
    twin = copy.copy(node)
    vars(twin).update(fields)
    return twin


def with_item(node, field, position, *items):
    """`node`, with `items` written over a list of its children from `position` on."""
    children = list(getattr(node, field))
    children[position : position + len(items)] = items
    return changed(node, **{field: children})


def sizes_in(node):
    """For each size that a call is given: the size, and a function that puts another there."""
    if called(node) in SIZED:
        for i, size in enumerate(node.args):
            yield size, lambda new, i=i: with_item(node, "args", i, new)
    elif called(node) in SHAPED:
        for i, shape in enumerate(node.args):
            for j, size in enumerate(getattr(shape, "elts", ())):
                yield (
                    size,
                    lambda new, i=i, j=j, shape=shape: with_item(
                        node, "args", i, with_item(shape, "elts", j, new)
                    ),
                )


def swap_axes(node, names):
    """Exchange neighbours in a shape, a subscript or a call, or transpose a matrix operand."""
    field = "args" if isinstance(node, ast.Call) else "elts"
    if isinstance(node, ast.Call | ast.Tuple):
        items = getattr(node, field)
        for i in range(len(items) - 1):
            yield with_item(node, field, i, items[i + 1], items[i])
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
        yield changed(node, left=node.right, right=node.left)
        yield changed(node, left=ast.Attribute(node.left, "mT"))
        yield changed(node, right=ast.Attribute(node.right, "mT"))
    if called(node) in INDEXING | REGROUPINGS and isinstance(node.func, ast.Attribute):
        yield ast.Attribute(node, "mT")


def drop_transpose(node, names):
    """Leave out a transpose, another change of layout, or a subscript with a slice or new axis."""
    if isinstance(node, ast.Attribute) and node.attr in {"T", "mT"}:
        yield node.value
    if called(node) in TRANSPOSES | REGROUPINGS:
        yield node.func.value
    if isinstance(node, ast.Subscript) and any(
        isinstance(part, ast.Slice) or getattr(part, "value", 0) is None
        for part in ast.walk(node.slice)
    ):
        yield node.value


def change_size(node, names):
    """Make a literal size or axis one larger or smaller, or any size one larger."""
    if isinstance(node, ast.Constant) and type(node.value) is int:
        yield ast.Constant(node.value + 1)
        if node.value:
            yield ast.Constant(node.value - 1)
    for size, put in sizes_in(node):
        if not isinstance(size, ast.Constant):
            yield put(ast.BinOp(size, ast.Add(), ast.Constant(1)))


def wrong_index(node, names):
    """Index with another variable of the function, or along another axis."""
    if called(node) in INDEXING:
        for i in range(len(node.args)):
            yield from (with_item(node, "args", i, ast.Name(name)) for name in names)
        yield changed(node, keywords=[ast.keyword("axis", ast.Constant(1))])
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Name | ast.Attribute):
        yield from (changed(node, slice=ast.Name(name)) for name in names)
        yield changed(node, slice=ast.Tuple([ast.Slice(), node.slice]))


RULES = (swap_axes, drop_transpose, change_size, wrong_index)


def variables(function, before):
    """The parameters, and the names assigned above a line."""
    assigned = (
        node.id
        for node in ast.walk(function)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.lineno < before
    )
    return sorted({*assigned, *(argument.arg for argument in function.args.args)} - {"self", "_"})


def replaced(tree, old, new):
    """A copy of the tree with one node replaced. It shares every branch that is not changed."""
    if tree is old:
        return new
    if isinstance(tree, list):
        return [replaced(child, old, new) for child in tree]
    if not isinstance(tree, ast.AST) or getattr(tree, "end_lineno", old.lineno) < old.lineno:
        return tree
    if getattr(tree, "lineno", old.lineno) > old.lineno:
        return tree
    return changed(tree, **{name: replaced(x, old, new) for name, x in ast.iter_fields(tree)})


def mutations(source, function_names):
    """Every distinct mutation that the rules find in the bodies of the named functions."""
    tree = ast.parse(source)
    for function in ast.walk(tree):
        if isinstance(function, ast.FunctionDef) and function.name in function_names:
            for node in (node for statement in function.body for node in ast.walk(statement)):
                if isinstance(node, ast.expr):
                    yield from _mutations_at(tree, node, variables(function, node.lineno))


def _mutations_at(tree, node, names):
    seen = {ast.unparse(node)}
    for rule in RULES:
        for twin in rule(node, names):
            if (text := ast.unparse(twin)) not in seen:
                seen.add(text)
                yield Mutation(rule.__name__, tree, node, twin)
