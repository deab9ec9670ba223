"""Layers, convolution, pooling, normalisation and losses. Channels come last."""

from shapely_ad._transforms.module import Module
from shapely_ad.nn._attention import MultiHeadAttention
from shapely_ad.nn._composition import Dropout, Sequential
from shapely_ad.nn._functions import (
    avg_pool,
    batch_norm,
    conv2d,
    cross_entropy,
    layer_norm,
    max_pool,
    max_pool_with_indices,
    mse_loss,
)
from shapely_ad.nn._layers import Conv2d, Embedding, Linear
from shapely_ad.nn._normalisation import BatchNorm, BatchNormState, LayerNorm
from shapely_ad.nn._segments import embedding_bag, segment_softmax

__all__ = [
    "BatchNorm",
    "BatchNormState",
    "Conv2d",
    "Dropout",
    "Embedding",
    "LayerNorm",
    "Linear",
    "Module",
    "MultiHeadAttention",
    "Sequential",
    "avg_pool",
    "batch_norm",
    "conv2d",
    "cross_entropy",
    "embedding_bag",
    "layer_norm",
    "max_pool",
    "max_pool_with_indices",
    "mse_loss",
    "segment_softmax",
]
