"""Stacked networks that begin with a set or an attention encoder, like `sb3.encoders`'."""

from collections.abc import Callable
from functools import partial

import numpy as np
from torch import Tensor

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
    part = partial(
        Perceptron, weights=weights, optimizer=optimizer, first_copy_only=first_copy_only
    )
    head = part(name, activation=activation)
    if f"{name}_embed.0.bias" not in weights.compute:
        return head
    embed = part(f"{name}_embed", activation=activation, precise=False)
    attends = f"{name}_score.0.bias" in weights.compute
    score = part(f"{name}_score", activation="tanh") if attends else None
    return SetNetwork(spaces, embed, score, head)


class SetNetwork:
    """Embeds each member of a set beside the agent's own numbers, pools them, and goes on."""

    def __init__(
        self, spaces: Spaces, embed: Perceptron, score: Perceptron | None, head: Perceptron
    ) -> None:
        assert spaces.others is not None
        self._layout, self._embed, self._score, self._head = spaces.others, embed, score, head
        own = spaces.others.own_columns(spaces.observation_size)
        stretches = np.split(own, np.flatnonzero(np.diff(own) > 1) + 1)
        self._own = [slice(int(each[0]), int(each[-1]) + 1) for each in stretches if len(each)]

    def __call__(self, observations: Tensor, *actions: Tensor) -> Tensor:
        members, present = pooling.members_and_presence(observations.float(), self._layout)
        own = [*(observations[..., columns].float() for columns in self._own), *actions]
        embedded = self._embed(members, *self._beside_each(own))
        copies = len(embedded) // len(observations)
        present, *own = (_by_copy(each, copies) for each in (present, *own))
        if self._score is None:
            return self._head(_maximum_and_sum(embedded, present), *own)
        embedded = embedded.relu().float()
        scores = self._score(embedded, *self._beside_each(own))[..., 0]
        return self._head(pooling.attend(embedded, scores, present), *own)

    def _beside_each(self, own: list[Tensor]) -> list[Tensor]:
        return [each[:, :, None].expand(-1, -1, self._layout.places, -1) for each in own]


def _by_copy(tensor: Tensor, copies: int) -> Tensor:
    return tensor[:, None].expand(-1, copies, -1, -1).flatten(0, 1)


def _maximum_and_sum(embedded: Tensor, present: Tensor) -> Tensor:
    if not embedded.is_cpu:
        return pooling.maximum_and_sum(embedded.float(), present)
    from mifi.learning.cohort.pooling_kernel import maximum_and_sum  # loads Numba

    return maximum_and_sum(embedded, present)
