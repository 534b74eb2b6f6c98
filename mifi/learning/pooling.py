"""How the encoders make one vector of a set's members, whatever their order and number.

`embedded` is (…, places, width), before its ReLU, and `present` is (…, places), 0 if empty.
"""

import torch
from torch import Tensor

from mifi.core.sets import SetLayout


def maximum_and_sum(embedded: Tensor, present: Tensor) -> Tensor:
    """(…, 2 × width), as in Deep Sets (Zaheer et al., 2017). An empty set gives zeros."""
    members = embedded.relu() * (present != 0)[..., None]
    return torch.cat([members.amax(-2), members.sum(-2)], -1)


def attend(members: Tensor, scores: Tensor, present: Tensor) -> Tensor:
    """(…, width): the members' mean, weighted by a softmax of their `scores` (…, places).

    Nobody takes part too, with zeros and a score of 0, so that an empty set has a mean.
    """
    scores = scores.masked_fill(present == 0, -torch.inf)
    highest = scores.detach().amax(-1, keepdim=True).clamp(min=0)
    weights = (scores - highest).exp()
    weights = weights / (weights.sum(-1, keepdim=True) + (-highest).exp())
    return (members * weights[..., None]).sum(-2)


def members_and_presence(rows: Tensor, layout: SetLayout) -> tuple[Tensor, Tensor]:
    """(…, places, size) and `present`, from flat observations."""
    members = rows[..., layout.members].unflatten(-1, (layout.places, layout.size))
    if layout.mask_start is None:
        return members, torch.ones_like(members[..., 0])
    return members, rows[..., layout.mask]
