"""Layers, convolution, pooling, normalisation and losses. Channels come last."""

from shapely_ad._transforms.module import Module
from shapely_ad.nn import init
from shapely_ad.nn._attention import MultiHeadAttention, attention
from shapely_ad.nn._composition import Dropout, Sequential
from shapely_ad.nn._functions import (
    batch_norm,
    cosine_similarity,
    group_norm,
    layer_norm,
    normalize,
    rms_norm,
)
from shapely_ad.nn._images import (
    adaptive_avg_pool,
    avg_pool,
    conv1d,
    conv2d,
    conv_transpose2d,
    max_pool,
    max_pool_with_indices,
    resize,
)
from shapely_ad.nn._layers import Conv1d, Conv2d, ConvTranspose2d, Embedding, Linear
from shapely_ad.nn._losses import binary_cross_entropy, cross_entropy, huber_loss, l1_loss, mse_loss
from shapely_ad.nn._normalisation import BatchNorm, BatchNormState, GroupNorm, LayerNorm, RMSNorm
from shapely_ad.nn._recurrent import GRU, LSTM
from shapely_ad.nn._segments import embedding_bag, segment_softmax
from shapely_ad.nn._state_dicts import from_state_dict
from shapely_ad.nn._statistics import RunningBatchNorm, with_batch_statistics

__all__ = [
    "GRU",
    "LSTM",
    "BatchNorm",
    "BatchNormState",
    "Conv1d",
    "Conv2d",
    "ConvTranspose2d",
    "Dropout",
    "Embedding",
    "GroupNorm",
    "LayerNorm",
    "Linear",
    "Module",
    "MultiHeadAttention",
    "RMSNorm",
    "RunningBatchNorm",
    "Sequential",
    "adaptive_avg_pool",
    "attention",
    "avg_pool",
    "batch_norm",
    "binary_cross_entropy",
    "conv1d",
    "conv2d",
    "conv_transpose2d",
    "cosine_similarity",
    "cross_entropy",
    "embedding_bag",
    "from_state_dict",
    "group_norm",
    "huber_loss",
    "init",
    "l1_loss",
    "layer_norm",
    "max_pool",
    "max_pool_with_indices",
    "mse_loss",
    "normalize",
    "resize",
    "rms_norm",
    "segment_softmax",
    "with_batch_statistics",
]
