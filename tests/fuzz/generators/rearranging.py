"""Ops that shift, repeat, mirror or regroup elements."""

from ..sizes import ONE, PACK, product, size, total
from ..writing import need, put, written
from .registry import generates


@generates("Tensor.roll", weight=0.4)
def roll(f, name):
    x = f.tensor(least=1, packed=True)
    f.let(f"{x}.roll({f.pick(1, -2, f.size())}, {f.axis(x)[1]})", x)


@generates("Tensor.repeat_interleave", weight=0.7)
def repeat_interleave(f, name):
    x, count = f.tensor(least=1, packed=True), f.pick(size(2), f.simple_size())
    place, axis = f.axis(x)
    shape = put(x.shape, place, x.shape[place] * count)
    f.let(f"{x}.repeat_interleave({count}, {axis})", x.moved(shape))


@generates("Tensor.diagonal", weight=0.7)
def diagonal(f, name):
    x = f.tensor(least=2, packed=True)
    f.let(f"{x}.diagonal()")
    last = x.shape[-1]
    square = f.like(x.dtype, (*x.shape[:-2], f.pick(last, last + 1), last))
    f.let(f"{square}.diagonal()", square.moved((*x.shape[:-2], last)))


@generates("pad by copies", weight=0.5)
def pad(f, name):
    x = f.tensor()
    need(all(dim.at_least(1) for dim in x.shape))
    widths = [[f.pick(size(0), ONE, f.size()) for _ in "ab"] for _ in x.shape]
    shape = tuple(total([dim, *pair]) for dim, pair in zip(x.shape, widths, strict=True))
    options = f"{written([written(pair) for pair in widths])}, mode={f.pick('edge', 'reflect')!r}"
    f.let(f"{x}.pad({options})", x.moved(shape))


@generates("rearrange", weight=2)
def rearrange(f, name):
    dims = {letter: f.simple_size() for letter in "ghjq"[: f.rng.randint(1, 4)]}
    rest = f.pick((), (), f.shape(0, 1), () if f.nested else (PACK,))

    def side(letters):
        groups = []
        for letter in letters:
            if groups and len(groups[-1]) == 1 and f.chance(0.4):
                groups[-1].append(letter)
            else:
                groups.append([letter])
        text = " ".join(["..."] * bool(rest) + [f"({' '.join(group)})" for group in groups])
        return groups, text, (*rest, *(product([dims[n] for n in group]) for group in groups))

    (groups, left, shape), (_, right, result) = side(dims), side(f.rng.sample([*dims], len(dims)))
    given = [f.pick(*group) for group in groups if len(group) > 1]
    need(all(dims[letter].at_least(1) for letter in given))
    x = f.like(f.pick("F32", "I64", "Bool"), shape)
    sizes = "".join(f", {letter}={dims[letter]}" for letter in given)
    f.let(f'sa.rearrange({x}, "{left} -> {right}"{sizes})', x.moved(result))
