"""The functions and layers of `sa.nn` beyond the basics, and its initialisers."""

from ..sizes import size
from ..writing import FLOATS, Value, dtype_value, listed, need, put, written
from .networks import extent, images, layer, options_for, padding_for, slid
from .registry import generates

_INITIALISERS = "zeros ones constant uniform normal fan_in_uniform xavier_uniform xavier_normal"
_INITIALISERS += " kaiming_uniform kaiming_normal truncated_normal orthogonal"


@generates(*(f"nn.init.{name}" for name in _INITIALISERS.split()))
def initialiser(f, name):
    made = Value(f.pick(*FLOATS), f.shape(least=2))
    arguments = listed("KEY", written(made.shape), dtype_value(made.dtype))
    f.let(f"nn.init.{name}({arguments}{', value=2' * (name == 'constant')})", made)


@generates("nn.conv1d", "nn.Conv1d", "nn.Conv1d.__call__", weight=1.5)
def conv1d(f, name):
    groups, depth, each = f.pick(1, 1, 2, 3), f.simple_size(), f.simple_size()
    x = f.like(f.pick(*FLOATS), (f.simple_size(), f.size(), depth * groups))
    need(x.rank == 3)
    window, stride, gap = f.pick(1, 2, 3), f.pick(1, 2), f.pick(1, 2)
    reach = [size((window - 1) * gap + 1)] * 2
    padding, edges = padding_for(f, reach)
    padding = written(edges[0]) if padding.startswith("(") else padding
    length = next(slid(x, reach, [size(stride)], edges))
    result = Value(x.dtype, (x.shape[0], length, each * groups))
    placement = listed(stride, padding, gap, groups)
    if name == "conv1d":
        filters = f.like(x.dtype, (each * groups, size(window), depth))
        f.let(f"nn.conv1d({x}, {filters}, {placement})", result)
    else:
        sizes = listed(x.shape[2], each * groups, window, placement)
        f.let(f"{layer(f, f'Conv1d({sizes}, key=KEY, {options_for(f, x)})')}({x})", result)


@generates("nn.conv_transpose2d", "nn.ConvTranspose2d", "nn.ConvTranspose2d.__call__", weight=1.5)
def conv_transpose2d(f, name):
    x, count, (window, window_text) = images(f, FLOATS), f.simple_size(), extent(f)
    stride, edge = f.pick(1, 2), f.pick(0, 1)
    extra = f.pick(*range(stride))
    pairs = list(zip(x.shape[1:3], window, strict=True))
    need(all(dim.at_least(1) and (side + extra).at_least(2 * edge) for dim, side in pairs))
    sides = [(dim - 1) * stride + side + extra - 2 * edge for dim, side in pairs]
    result, placement = Value(x.dtype, (x.shape[0], *sides, count)), listed(stride, edge, extra)
    if name == "conv_transpose2d":
        f.let(
            f"nn.{name}({x}, {f.like(x.dtype, (count, *window, x.shape[3]))}, {placement})", result
        )
    else:
        sizes = listed(f.dim(x, 3), count, window_text, placement)
        f.let(f"{layer(f, f'{name}({sizes}, key=KEY, {options_for(f, x)})')}({x})", result)


@generates("nn.resize", "nn.adaptive_avg_pool")
def resize(f, name):
    x, (sides, text) = images(f, FLOATS), extent(f)
    need(all(dim.at_least(1) for dim in x.shape[1:3]))
    mode = f", {f.pick('nearest', 'bilinear', 'bicubic')!r}" if name == "resize" else ""
    f.let(f"nn.{name}({x}, {text}{mode})", Value(x.dtype, (x.shape[0], *sides, x.shape[3])))


@generates("nn.attention", weight=2)
def attention(f, name):
    k, time, out = f.tensor(FLOATS, least=3, packed=True), f.size(), f.size()
    *batch, groups, length, width = k.shape
    heads = groups * 2 if groups.at_least(1) and f.chance(0.4) else groups
    q = f.like(k.dtype, (*batch, heads, time, width))
    arguments = [q, k, f.like(k.dtype, (*k.shape[:-1], out)), "causal=flag"]
    for option, dtype in (("mask", "Bool"), ("bias", k.dtype)):
        if f.chance(0.3):
            arguments.append(f"{option}={f.stretchable(dtype, (*batch, heads, time, length))}")
    f.let(f"nn.attention({listed(*arguments)})", Value(k.dtype, (*batch, heads, time, out)))


@generates("nn.rms_norm", "nn.RMSNorm", "nn.RMSNorm.__call__", weight=0.7)
def rms_norm(f, name):
    x = f.tensor(FLOATS, least=1, packed=True)
    if name == "rms_norm":
        f.let(f"nn.rms_norm({x}, {f.like(x.dtype, x.shape[-1:])})", x)
    else:
        f.let(f"nn.RMSNorm({f.dim(x, x.rank - 1)}, dtype={dtype_value(x.dtype)})({x})", x)


@generates("nn.group_norm", "nn.GroupNorm", "nn.GroupNorm.__call__")
def group_norm(f, name):
    groups = f.pick(1, 2, 3)
    width = f.simple_size() * groups
    x = f.like(f.pick(*FLOATS), (*f.shape(least=1), width))
    if name == "group_norm":
        scale, shift = (f.like(x.dtype, (width,)) for _ in "ab")
        f.let(f"nn.group_norm({x}, {groups}, {scale}, {shift})", x)
    else:
        f.let(f"nn.GroupNorm({groups}, {width}, {options_for(f, x)})({x})", x)


@generates("nn.normalize", "nn.cosine_similarity")
def directions(f, name):
    x = f.tensor(FLOATS, least=1, packed=True)
    place, axis = f.axis(x)
    if name == "normalize":
        f.let(f"nn.normalize({x}, {axis})", x)
    else:
        other = f.like(x.dtype, x.shape)
        f.let(f"nn.cosine_similarity({x}, {other}, {axis})", x.moved(put(x.shape, place)))


@generates(*(f"nn.{cell}{part}" for cell in ("LSTM", "GRU") for part in ("", ".__call__")))
def over_time(f, name):
    x = f.tensor(FLOATS, least=2, packed=True)
    cell, last, state = _recurrent(f, name, x, x.shape[:-2])
    mask = f", mask={f.stretchable('Bool', x.shape[:-1])}" if f.chance(0.3) else ""
    outputs = x.moved((*x.shape[:-1], last.shape[-1]))
    result = f.bind(f"{cell}({x}, {state}{mask})")
    f.let(f"{result}[0]", outputs)
    f.let(f"{result}[1]{'[1]' * (name == 'LSTM')}", last)


def _step(name):
    @generates(f"nn.{name}.step", weight=0.3)
    def step(f, _):
        x = f.tensor(FLOATS, least=1, packed=True)
        cell, last, state = _recurrent(f, name, x, x.shape[:-1])
        f.let(f"{cell}.step({x}, {state}){'[0]' * (name == 'LSTM')}", last)


_step("LSTM")
_step("GRU")


def _recurrent(f, name, x, batch):
    """A layer for `x`, the type of its hidden state, and a state to start from."""
    last = Value(x.dtype, (*batch, f.simple_size()))
    sizes = listed(f.dim(x, x.rank - 1), last.shape[-1])
    cell = layer(f, f"{name}({sizes}, key=KEY, {options_for(f, x)})")
    if f.chance(0.5):
        return cell, last, None
    h = f.like(x.dtype, last.shape)
    return cell, last, written((h, f.like(x.dtype, last.shape))) if name == "LSTM" else h
