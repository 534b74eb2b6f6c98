"""The set encoder on a CPU, where it passes over empty places.

A GPU's graph needs fixed shapes, so there the encoder computes every place and masks the result.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mifi.core.sets import SetLayout
from mifi.learning.cohort import packing
from mifi.learning.cohort.layers import Layer
from mifi.learning.cohort.networks import Pass, Perceptron

_ROW_MULTIPLE = 128
"""Packed rows are padded to one, because oneDNN generates code for each new shape."""


class PooledPerceptron(Perceptron):
    """Takes observations and then an agent's own numbers, and gives the pooled embeddings.

    Networks go one by one, so that the rows of one never depend on how many another has.
    """

    def __init__(self, layout: SetLayout, name: str, **options: Any) -> None:
        super().__init__(name, **options, precise=False)
        self._layout = layout
        self._mask = (layout.places, -1 if layout.mask_start is None else layout.mask_start)

    def _forward(self, inputs: Sequence[Tensor], kept: Pass | None) -> list[Tensor]:
        observations = np.ascontiguousarray(inputs[0].numpy())
        own = np.concatenate([observations[..., :0], *(x.numpy() for x in inputs[1:])], -1)
        networks, values = self._by("singly"), []
        pooled = np.empty((len(networks), own.shape[1], 2 * self._shapes[-1][0]), np.float32)
        for at, layers in enumerate(networks):
            if at % self._copies == 0:
                rows, starts = self._pack(observations[at // self._copies], own[at // self._copies])
            embedded, on_the_way = layers.forward(rows)
            packing.pool(_numbers(embedded), starts, pooled[at])
            values.append([on_the_way, embedded, starts, pooled[at]])
        if kept:
            kept.route, kept.input_shape, kept.values = "singly", observations.shape, values
        return [torch.from_numpy(pooled)]

    def _backward(
        self, kept: Pass, d_output: Tensor, wanted: Sequence[slice], places: list[list[Layer]]
    ) -> list[Tensor]:
        members, batch, observed = kept.input_shape
        shift = self._layout.size - observed  # a row has one member in place of the observation
        features = [slice(each.start + shift, each.stop + shift) for each in wanted]
        d_inputs = [torch.zeros(members, batch, each.stop - each.start) for each in wanted]
        d_pooled = d_output.numpy().copy()
        for at, (layers, place) in enumerate(zip(self._by("singly"), places, strict=True)):
            values, embedded, starts, pooled = kept.values.pop(0)
            d_embedded = torch.zeros_like(embedded)
            packing.spread(_numbers(embedded), starts, pooled, d_pooled[at], _numbers(d_embedded))
            d_first_layer = layers.backward(values, d_embedded, place)
            for own, d_input in zip(features, d_inputs, strict=True):
                d_rows = layers.input_gradient(d_first_layer, own).float().contiguous()
                packing.add_members(d_rows.numpy(), starts, d_input.numpy()[at // self._copies])
        return d_inputs

    def _pack(
        self, observations: packing.Numbers, own: packing.Numbers
    ) -> tuple[Tensor, packing.Numbers]:
        starts = np.empty(len(own) + 1, np.int64)
        packing.count_members(observations, *self._mask, starts)
        count = (int(starts[-1]) // _ROW_MULTIPLE + 1) * _ROW_MULTIPLE
        rows = torch.zeros(count, self._shapes[0][1], dtype=self._dtype)
        packing.pack(observations, own, self._layout.start, *self._mask, _numbers(rows))
        return rows, starts


def _numbers(tensor: Tensor) -> packing.Numbers:
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()
