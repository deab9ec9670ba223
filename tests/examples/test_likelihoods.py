"""The Kalman filter and the Gaussian process, at a tiny size."""

import re

import pytest

from tests.examples.support import load


@pytest.mark.parametrize("name", ["kalman", "gaussian_process"])
def test_fitting_raises_a_likelihood_that_scipy_agrees_with(name, capsys):
    def likelihood_after(steps):
        load(name).run(12, steps)
        output = capsys.readouterr()
        assert "fitting" in output.err
        ours, scipys = map(float, re.findall(r"(?:likelihood|SciPy's): (\S+)", output.out))
        assert ours == pytest.approx(scipys, abs=2e-6)
        return ours

    assert likelihood_after(10) > likelihood_after(0) + 1
