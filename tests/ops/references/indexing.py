"""The indexing ops, one element at a time."""

import numpy as np


def _read(x, shape, element_of):
    """`element_of` maps an element of the result to one of `x`, or to None for padding."""
    out = np.zeros(shape, x.dtype)
    for element in np.ndindex(shape):
        if (place := element_of(element)) is not None:
            out[element] = x[place]
    return out


def _write(x, source, combine, shape, element_of):
    assert source.shape == shape
    out = x.copy()
    for element in np.ndindex(shape):
        if (place := element_of(element)) is not None:
            out[place] = combine(out[place], source[element])
    return out


def _gathered(x, index, axis):
    axis = index.ndim - 1 if axis is None else axis % x.ndim
    shape = index.shape + x.shape[index.ndim :]
    return shape, lambda element: (
        *element[:axis],
        index[element[: index.ndim]],
        *element[axis + 1 :],
    )


def _selected(x, index, axis, padding_index=None):
    axis %= x.ndim
    end = axis + index.ndim

    def element_of(element):
        position = index[element[axis:end]]
        return None if position == padding_index else (*element[:axis], position, *element[end:])

    return x.shape[:axis] + index.shape + x.shape[axis + 1 :], element_of


def _addressed(x, coords):
    count, depth = coords.shape
    return (count, *x.shape[depth:]), lambda element: (*coords[element[0]], *element[1:])


def select(x, index):
    k = index.ndim
    shape = x.shape[:k] + x.shape[k + 1 :]
    return _read(x, shape, lambda element: (*element[:k], index[element[:k]], *element[k:]))


def gather(x, index, axis=None):
    return _read(x, *_gathered(x, index, axis))


def scatter_add(x, index, source, axis=None):
    return _write(x, source, np.add, *_gathered(x, index, axis))


def index_select(x, index, axis=0, padding_index=None):
    return _read(x, *_selected(x, index, axis, padding_index))


def index_add(x, index, source, axis=0, padding_index=None):
    return _write(x, source, np.add, *_selected(x, index, axis, padding_index))


def index_max(x, index, source, axis=0):
    return _write(x, source, max, *_selected(x, index, axis))


def index_exclude(x, index, axis=0):
    kept = [position for position in range(x.shape[axis]) if position not in index]
    return index_select(x, np.int64(kept), axis)


def take(x, index):
    elements = list(np.ndindex(x.shape))
    return _read(x, index.shape, lambda element: elements[index[element]])


def gather_at(x, index):
    return _read(x, *_addressed(x, index))


def scatter_add_at(x, index, source):
    return _write(x, source, np.add, *_addressed(x, index))


def scatter_at(x, index, source):
    return _write(x, source, lambda old, new: new, *_addressed(x, index))


def where(mask, a, b):
    mask, a, b = np.broadcast_arrays(mask, a, b)
    out = np.zeros(mask.shape, a.dtype)
    for element in np.ndindex(out.shape):
        out[element] = a[element] if mask[element] else b[element]
    return out
