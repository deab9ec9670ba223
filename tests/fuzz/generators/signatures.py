"""Users' classes and functions whose signatures say more than a dim for each axis."""

from ..writing import Value, need, written
from .registry import generates
from .trees import linear, use


@generates("class generic in a shape")
def generic_in_a_shape(f, name):
    x = f.known(least=1)
    scale = f.bind(f"Scale({f.pick(f'{x}.shape[1:]', written(x.shape[1:]))})")
    f.let(f"{scale}.weight", x.moved(x.shape[1:]))
    f.let(f"{scale}.apply({f.like('F32', x.shape)})", x)


@generates("one variable twice", weight=0.7)
def one_variable_twice(f, name):
    (width,) = f.known_sizes(1)
    other = f.size() if f.errs() else f.pick(width, width + 0)
    f.let(f"Gate({width}, {other}).total", Value("F32", (width,)))


@generates("classmethod")
def constructor(f, name):
    n_in, n_out = f.known_sizes(2)
    if f.chance(0.7):
        use(f, f.bind(f"Block.create({n_in}, {n_out})"), n_in, n_out * 2)
    else:
        use(f, f.bind(f"Block.square({n_in})"), n_in, n_in * 2)


@generates("union parameter")
def union_parameter(f, name):
    x = f.known(least=2, most=2)
    if f.chance(0.5):
        bias = f.like("F32", f.pick(x.shape, (x.shape[0] * 0 + 1, x.shape[1])))
        f.let(f"biased({x}, {bias})", x)
    else:
        shift = f.like("F32", x.shape[1:])
        f.let(f"shifted({x}, {f.pick(shift, 0.5, None, f'{shift} if flag else None')})", x)


@generates("union of layers")
def union_of_layers(f, name):
    (width,) = f.known_sizes(1)
    other = f.pick(
        f"nn.LayerNorm({width})", "nn.Dropout(0.5)", "Tensor.relu", linear(f, width, width)
    )
    use(f, f.bind(f"{linear(f, width, width)} if flag else {other}"), width, width)


@generates("constrained dtype")
def constrained_dtype(f, name):
    x = f.known(("F32", "F64"), least=1)
    if f.chance(0.5):
        f.let(f"doubled({f.like(x.dtype, x.shape)})", x)
        return
    need(x.rank == 2)
    function = f.global_name()
    body = f.pick("x + y.T", "x @ y.astype(F32)", "y @ x") if f.errs() else "x @ y"
    f.define(f"""
        def {function}(x: Tensor[Either, A, B], y: Tensor[Either, B]) -> Tensor[Either, A]:
            return {body}
    """)
    f.let(f"{function}({x}, {f.like(x.dtype, x.shape[1:])})", x.moved(x.shape[:1]))
