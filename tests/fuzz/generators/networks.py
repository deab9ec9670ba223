"""The functions and layers of `sa.nn`."""

from ..sizes import ONE, size
from ..writing import FLOATS, Value, dtype_value, need, written
from .layout import may_divide
from .registry import generates

F32 = ("F32",)


def images(f, dtypes):
    if f.chance(0.5):
        return f.tensor(dtypes, least=4)
    x = f.like(f.pick(*dtypes), (f.simple_size(), f.size(), f.size(), f.simple_size()))
    need(x.rank == 4)
    return x


def extent(f):
    """A height and a width, and one of the ways to write them."""
    pair = [f.pick(ONE, size(2), size(2), size(3), f.simple_size()) for _ in "hw"]
    need(all(side.at_least(1) for side in pair))
    return (pair, written(pair)) if f.chance(0.4) else ([pair[0]] * 2, str(pair[0]))


def padding_for(f, window):
    """How a padding is written, and the cells that it adds to each side: None for "same"."""
    edges = [[size(f.pick(0, 1)) for _ in "ab"] for _ in "hw"]
    return f.pick(
        ('"valid"', [[size(0)] * 2] * 2),
        ('"valid"', [[size(0)] * 2] * 2),
        ('"same"', None),
        ('"full"', [[side - 1] * 2 for side in window]),
        ("1", [[ONE] * 2] * 2),
        (written([written(pair) for pair in edges]), edges),
    )


def slid(x, window, stride, edges):
    """The number of places that a window has along the height and the width."""
    for side, dim in enumerate(x.shape[1:3]):
        if edges is None:
            places = (dim + stride[side] - 1) // stride[side]
        else:
            padded = dim + edges[side][0] + edges[side][1]
            need(padded.at_least(window[side]))
            places = (padded - window[side]) // stride[side] + 1
        yield places.hide() if window[side].hidden else places


def layer(f, construction):
    name = f.variable()
    f.line(f"{name} = nn.{construction}")
    return name


def options_for(f, x):
    """The last arguments of a layer that takes `x`."""
    return f"bias={f.pick(True, True, False, 'flag')}, dtype={dtype_value(x.dtype)}"


def reduction_of(f, losses):
    """How a reduction is written, and what it leaves of the losses."""
    name = f.pick("mean", "sum", "none")
    return f"reduction={name!r}", losses if name == "none" else losses.moved(())


@generates("nn.conv2d", "nn.Conv2d", "nn.Conv2d.__call__", weight=3)
def conv2d(f, name):
    x, groups, gap = images(f, FLOATS), f.pick(1, 1, 1, 2), f.pick(1, 1, 2)
    need(may_divide(size(groups), x.shape[3]))
    count, depth = f.simple_size(), x.shape[3]
    if groups > 1:
        count, depth = count * groups, depth.exactly_over(size(groups))
    (window, window_text), (stride, stride_text) = extent(f), extent(f)
    reach = window if gap == 1 else [side * gap - (gap - 1) for side in window]
    padding, edges = padding_for(f, reach)
    result = Value(x.dtype, (x.shape[0], *slid(x, reach, stride, edges), count))
    options = f"stride={stride_text}, padding={padding}, dilation={gap}, groups={groups}"
    if name == "conv2d":
        filters = f.like(x.dtype, (count, *window, depth))
        f.let(f"nn.conv2d({x}, {filters}, {options})", result)
    else:
        options += f", key=KEY, {options_for(f, x)}"
        conv = layer(f, f"Conv2d({f.dim(x, 3)}, {count}, {window_text}, {options})")
        f.let(f"{conv}({x})", result)


@generates("nn.max_pool", "nn.avg_pool", "nn.max_pool_with_indices", weight=3)
def pool(f, name):
    x, (window, options) = images(f, FLOATS), extent(f)
    sides = list(zip(x.shape[1:3], window, strict=True))
    if f.chance(0.4):
        need(all(may_divide(side, dim) for dim, side in sides))
        pooled = [dim.exactly_over(side) for dim, side in sides]
    else:
        (stride, stride_text), (padding, edges) = extent(f), padding_for(f, window)
        need(not edges or all(window[i].at_least(e + 1) for i in (0, 1) for e in edges[i]))
        pooled = slid(x, window, stride, edges)
        options += f", {stride_text}, {padding}"
    result = Value(x.dtype, (x.shape[0], *pooled, x.shape[3]))
    if name == "max_pool_with_indices":
        places = Value("I64", result.shape, x.shape[1] * x.shape[2])
        f.unpack(f"nn.{name}({x}, {options})", result, places)
    else:
        f.let(f"nn.{name}({x}, {options})", result)


@generates("nn.layer_norm", "nn.batch_norm")
def norm(f, name):
    x = f.tensor(FLOATS, least=1, packed=True)
    call = f"nn.{name}({x}, {f.like(x.dtype, x.shape[-1:])}, {f.like(x.dtype, x.shape[-1:])})"
    if name == "layer_norm":
        f.let(call, x)
    else:
        f.unpack(call, x, x.moved(x.shape[-1:]), x.moved(x.shape[-1:]))


@generates("nn.cross_entropy")
def cross_entropy(f, name):
    x = f.tensor(FLOATS, least=1, packed=True)
    labels, (reduction, result) = (
        f.index(x.shape[:-1], x.shape[-1]),
        reduction_of(f, x.moved(x.shape[:-1])),
    )
    weight = f.like(x.dtype, x.shape[-1:]) if f.chance(0.3) else None
    options = f"{f.pick(None, 0, -100)}, {f.pick(0.0, 0.1)}, {reduction}, weight={weight}"
    f.let(f"nn.cross_entropy({x}, {labels}, {options})", result)


@generates("nn.mse_loss", "nn.l1_loss", "nn.huber_loss", "nn.binary_cross_entropy")
def pair_loss(f, name):
    x = f.tensor(FLOATS, packed=True)
    reduction, result = reduction_of(f, x)
    f.let(f"nn.{name}({x}, {f.like(x.dtype, x.shape)}, {reduction})", result)


@generates("nn.Linear", "nn.Linear.__call__", weight=2)
def linear(f, name):
    x, width = f.tensor(FLOATS, least=1, packed=True), f.size()
    dense = layer(f, f"Linear({f.dim(x, x.rank - 1)}, {width}, key=KEY, {options_for(f, x)})")
    f.let(f"{dense}.weight", x.moved((x.shape[-1], width)))
    f.let(f"{dense}({x})", x.moved((*x.shape[:-1], width)))


@generates("nn.Embedding", "nn.Embedding.__call__")
def embedding(f, name):
    count, width, shape = f.size(), f.size(), f.tensor(most=3, packed=True).shape
    index = f.index(shape, count)
    table = layer(f, f"Embedding({count}, {width}, key=KEY, padding_index={f.pick(None, 0, -1)})")
    f.let(f"{table}({index})", Value("F32", (*shape, width)))


@generates("nn.LayerNorm", "nn.LayerNorm.__call__", weight=0.7)
def layer_norm(f, name):
    x = f.tensor(F32, least=1, packed=True)
    f.let(f"nn.LayerNorm({f.dim(x, x.rank - 1)})({x})", x)


@generates("nn.BatchNorm", "nn.BatchNorm.__call__", weight=0.7)
def batch_norm(f, name):
    x = f.tensor(F32, least=1, packed=True)
    norm = layer(f, f"BatchNorm({f.dim(x, x.rank - 1)})")
    _, state = f.unpack(f"{norm}({x}, {norm}.init_state(), training=flag)", x, None)
    f.let(f"{state}.mean", x.moved(x.shape[-1:]))


@generates("nn.RunningBatchNorm", "nn.RunningBatchNorm.__call__", weight=0.4)
def running_batch_norm(f, name):
    x = f.tensor(F32, least=1, packed=True)
    f.let(f"nn.RunningBatchNorm({f.dim(x, x.rank - 1)})({x})", x)


@generates("nn.Dropout.__call__", weight=0.4)
def dropout(f, name):
    x = f.tensor(FLOATS, packed=True)
    f.let(f"nn.Dropout(0.5)({x}, key=KEY)", x)


@generates("nn.MultiHeadAttention", "nn.MultiHeadAttention.__call__", weight=1.5)
def attention(f, name):
    x, heads = f.tensor(F32, least=2, packed=True), f.pick(ONE, size(2), f.simple_size())
    *leading, time, width = x.shape
    need(width.at_least(1) and may_divide(heads, width))
    arguments, length = [x], time
    if f.chance(0.4):
        length = f.size()
        arguments.append(f.like("F32", (*leading, length, width)))
    if f.chance(0.4):
        arguments.append(f"mask={f.stretchable('Bool', (*leading, time, length))}")
    attend = layer(f, f"MultiHeadAttention({width}, {heads}, key=KEY, causal=flag)")
    f.let(f"{attend}({', '.join(map(str, arguments))})", x)


@generates("Sequential")
def sequential(f, name):
    x, middle, width = f.tensor(F32, least=1, packed=True), f.size(), f.size()
    between = f.pick("Tensor.relu", "lambda t: t * 2", "nn.Dropout(0.5)", f"nn.LayerNorm({middle})")
    up, down = (
        f"nn.Linear({i}, {o}, key=KEY)" for i, o in ((x.shape[-1], middle), (middle, width))
    )
    f.let(
        f"{layer(f, f'Sequential({up}, {between}, {down})')}({x})", x.moved((*x.shape[:-1], width))
    )
