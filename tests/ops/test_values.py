"""Every sample's values and dtypes, against its reference."""

import numpy as np

from .support import assert_all_match, each_sample, flat, float_names, results, tensors_of


@each_sample()
def test_as_given(sample):
    assert_all_match(results(sample), flat(sample.reference(**sample.inputs)))


@each_sample(lambda op, sample: any(x.dtype == np.float64 for x in sample.inputs.values()))
def test_in_float32(sample):
    singles = {name: sample.inputs[name].astype(np.float32) for name in float_names(sample)}
    expected = flat(sample.reference(**sample.inputs | singles))
    assert_all_match(results(sample, **tensors_of(singles)), expected)
