"""Optimisers, learning-rate schedules and gradient clipping.

An optimiser holds only settings. All that changes is in its `State`, a tree, so that a whole
training step can be jitted and checkpointed.

A row-sparse gradient, from `nn.Embedding(..., sparse=True)`, updates only the rows that were looked
up. The others keep their values and their moments: momentum does not carry them on, and weight
decay does not shrink them. Under `sa.jit(step, donate=...)` the table is not copied either.
"""

from shapely_ad.optim._clipping import clip_by_global_norm, global_norm
from shapely_ad.optim._optimizer import Optimizer, State
from shapely_ad.optim._rules import SGD, Adam, AdamW
from shapely_ad.optim._schedules import Schedule, cosine_decay, exponential_decay, linear_decay

__all__ = [
    "SGD",
    "Adam",
    "AdamW",
    "Optimizer",
    "Schedule",
    "State",
    "clip_by_global_norm",
    "cosine_decay",
    "exponential_decay",
    "global_norm",
    "linear_decay",
]
