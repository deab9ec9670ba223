"""The random streams, from Philox's raw output."""

import math

import numpy as np

KEY = np.int64([0, 0])


def bits(key, shape, stream=0):
    generator = np.random.Philox(key=key.astype(np.uint64), counter=stream << 192)
    return generator.random_raw(math.prod(shape)).astype(np.int64).reshape(shape)


def split(key, n):
    return bits(key, (n, 2), stream=1)


def uniform(key, shape):
    return bits(key, shape).astype(np.uint64) / 2.0**64


def normal(key, shape):
    angle = 2 * np.pi * uniform(bits(key, (2,), stream=2), shape)
    return np.sqrt(-2 * np.log(uniform(key, shape))) * np.cos(angle)


def permutation(key, n):
    return np.argsort(bits(key, (n,)))
