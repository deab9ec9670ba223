"""Every sample under `vmap` against a loop, and under `jit` and `trace` against a plain call."""

import itertools

import numpy as np
import pytest

import shapely_ad as sa

from .samples import NAMESPACE
from .support import assert_all_match, each_sample, float_names, results, takes_tensors, tensors_of

MEMBERS = 3


def arguments(sample):
    return tensors_of(sample.inputs) | (
        {"KEY": NAMESPACE["KEY"]} if "KEY" in sample.expression else {}
    )


def transformable(op, sample):
    return takes_tensors(op, sample) or "KEY" in sample.expression


def shape_giving(sample):
    """The input, if any, whose values decide the result's shape."""
    if sample.expression in ("x.nonzero()", "sa.unique(x)"):
        return {"x"}
    if "index_exclude" in sample.expression:
        return {"index"}
    if "counts" in sample.inputs:
        return {"counts"}
    return {"m"} if sample.expression.startswith("x[") and "m" in sample.inputs else set()


def variants(name, x, rng):
    """Other valid values for an input: each member of the batch must differ."""
    if name == "KEY":
        return list(sa.random.split(x, MEMBERS))
    if issubclass(x.dtype, sa.Float):
        return [x * factor for factor in rng.uniform(0.9, 1, MEMBERS)]
    # Whole rows move, so coordinates stay in range.
    return [sa.tensor(rng.permutation(x.numpy())) if x.ndim else x for _ in range(MEMBERS)]


def with_gradients(sample, tensors):
    """The results, then the cotangents that they pull back to."""
    floats = {name: tensors[name] for name in float_names(sample)}
    if not floats:
        return results(sample, **tensors)
    out, pullback = sa.vjp(lambda xs: results(sample, **tensors | xs), floats)
    return out + list(pullback(out)[0].values())


@each_sample(transformable)
def test_vmap_matches_a_loop(sample):
    given, rng = arguments(sample), np.random.default_rng(0)
    for count in range(1, len(given) + 1):
        for names in itertools.combinations(given, count):
            members = {name: variants(name, given[name], rng) for name in names}
            stacked = {name: sa.stack(xs) for name, xs in members.items()}
            mapped = sa.vmap(lambda xs: with_gradients(sample, given | xs))
            if shape_giving(sample) & set(names):
                with pytest.raises(sa.TracerError, match="vmap"):
                    mapped(stacked)
                continue
            looped = [
                with_gradients(sample, given | {name: members[name][i] for name in names})
                for i in range(MEMBERS)
            ]
            assert_all_match(mapped(stacked), map(np.stack, zip(*looped, strict=True)))


@each_sample(lambda op, s: takes_tensors(op, s) and float_names(s) and not shape_giving(s))
def test_derivatives_of_nested_vmaps(sample):
    """The outer map takes one input, and the inner map the others."""
    given, rng = arguments(sample), np.random.default_rng(0)
    stacked = {name: sa.stack(variants(name, x, rng)) for name, x in given.items()}
    floats = {name: stacked[name] for name in float_names(sample)}

    def loop(f):
        def looped(xs):
            outs = [f({name: x[i] for name, x in xs.items()}) for i in range(MEMBERS)]
            return list(map(sa.stack, zip(*outs, strict=True)))

        return looped

    def through(mapping, outer):
        def f(xs):
            rest = stacked | xs
            inner = {name: x for name, x in rest.items() if name != outer} or rest
            pairs = mapping(lambda a: mapping(lambda b: results(sample, **b | a))(inner))
            return pairs({outer: rest[outer]})

        out, pullback = sa.vjp(f, floats)
        return out + list(pullback(out)[0].values())

    for outer in given:
        assert_all_match(through(sa.vmap, outer), through(loop, outer), tolerance=1e-4)


@each_sample(lambda op, s: transformable(op, s) and not shape_giving(s))
def test_a_saved_graph_gives_the_same(sample, tmp_path):
    given = arguments(sample)
    sa.trace(lambda xs: with_gradients(sample, xs), given).save(tmp_path / "graph")
    assert_all_match(sa.Graph.load(tmp_path / "graph")(given), with_gradients(sample, given))


@each_sample(transformable)
def test_jit_matches_eager(sample):
    given = arguments(sample)
    fixed = {name: given.pop(name) for name in shape_giving(sample)}
    compiled = sa.jit(lambda xs: with_gradients(sample, fixed | xs))
    assert_all_match(compiled(given), with_gradients(sample, fixed | given))
    if fixed:
        with pytest.raises(sa.TracerError, match="jit"):
            sa.jit(lambda xs: results(sample, **xs))(fixed)
