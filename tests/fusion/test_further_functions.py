"""Functions that fuse by a formula of their own, which must be as accurate as NumPy's."""

import numpy as np
import pytest
from scipy import special

import shapely_ad as sa
from tests.fusion.support import assert_matches_eager, normal
from tests.fusion.test_functions import FLOATS, fused, hard_values

ROUNDED = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "round": np.rint}
CLOSE = {
    "expm1": np.expm1,
    "log2": np.log2,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "atanh": np.arctanh,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "softplus": lambda x: np.logaddexp(x, 0),
}


@pytest.mark.parametrize("dtype", FLOATS)
def test_values_are_within_a_few_units_in_the_last_place(dtype):
    x, info = hard_values(dtype), np.finfo(dtype)
    x[:40], x[40:50] = 2.0 ** np.arange(-20, 20), np.arange(10) - 4.5
    exact = ROUNDED | CLOSE | ({"erf": special.erf} if dtype is np.float32 else {})
    results = dict(zip(exact, fused(lambda x: [getattr(x, f)() for f in exact], x), strict=True))
    with np.errstate(all="ignore"):
        for name, got in results.items():
            expected = exact[name](x.astype(np.float64)).astype(dtype)
            tolerance = 0 if name in ROUNDED else 6 * info.eps
            np.testing.assert_allclose(got, expected, tolerance, info.tiny, err_msg=name)
    assert results["log2"][:40].tolist() == list(range(-20, 20))


def test_steps_that_do_not_fuse_run_between_kernels():
    def loss(x):
        gram = sa.logaddexp(x, x.silu()).mT @ x.elu() / 100 + 90 * sa.eye(90)
        spectra = sa.linalg.eigh(gram)[0].sum() + sa.linalg.slogdet(gram)[1]
        return spectra + (x.sort(0) * x).std() + (1 + x / 100).prod(1).sum()

    assert_matches_eager(sa.value_and_grad(loss), normal(100, 90), tolerance=1e-3)
