"""Stacked networks that begin with a set or an attention encoder, like `sb3.encoders`'."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from mifi.core.sets import SetLayout
from mifi.core.spaces import Spaces
from mifi.learning import pooling
from mifi.learning.cohort.networks import Perceptron
from mifi.learning.cohort.parameters import Optimizer, Weights

Network = Callable[..., Tensor]
"""From observations, and a critic's actions, to what a `Perceptron` gives."""


def build_network(
    name: str,
    weights: Weights,
    spaces: Spaces,
    activation: str,
    optimizer: Optimizer | None = None,
    first_copy_only: bool = False,
) -> Network:
    """The network of that name, with whichever encoder its weights hold."""
    shared: dict[str, Any] = {
        "weights": weights,
        "optimizer": optimizer,
        "first_copy_only": first_copy_only,
    }
    options: dict[str, Any] = {**shared, "activation": activation}
    head, layout = Perceptron(name, **options), spaces.others
    if layout is None or f"{name}_embed.0.bias" not in weights.compute:
        return head
    attends = f"{name}_score.0.bias" in weights.compute
    pool: Network
    if weights.master.all.is_cpu and not attends:
        from mifi.learning.cohort.packed_sets import PooledPerceptron  # loads Numba

        pool = PooledPerceptron(layout, f"{name}_embed", **options)
    else:
        score = Perceptron(f"{name}_score", **shared, activation="tanh") if attends else None
        pool = partial(_pool, layout, Perceptron(f"{name}_embed", **options, precise=False), score)
    columns = layout.own_columns(spaces.observation_size)
    stretches = np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1)
    slices = [slice(int(each[0]), int(each[-1]) + 1) for each in stretches if len(each)]

    def network(observations: Tensor, *actions: Tensor) -> Tensor:
        observations = observations.float()
        own = [*(observations[..., each] for each in slices), *actions]
        pooled = pool(observations, *own)
        return head(pooled, *(_by_copy(each, len(pooled)) for each in own))

    return network


def _pool(
    layout: SetLayout, embed: Perceptron, score: Perceptron | None, seen: Tensor, *own: Tensor
) -> Tensor:
    """Embeds every place beside the agent's own numbers, and pools those that hold a member."""
    members, present = pooling.members_and_presence(seen, layout)
    beside = [each[:, :, None].expand(-1, -1, layout.places, -1) for each in own]
    embedded = embed(members, *beside).float()
    present = _by_copy(present, len(embedded))
    if score is None:
        return pooling.maximum_and_sum(embedded, present)
    embedded = embedded.relu()
    scores = score(embedded, *(_by_copy(each, len(embedded)) for each in beside))
    return pooling.attend(embedded, scores[..., 0], present)


def _by_copy(tensor: Tensor, networks: int) -> Tensor:
    """Each member's part, once for each of its networks."""
    return tensor[:, None].expand(-1, networks // len(tensor), *tensor.shape[1:]).flatten(0, 1)
