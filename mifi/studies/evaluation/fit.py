"""Whether a model can act in a task."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space

from mifi.core.errors import refuse
from mifi.core.spaces import Spaces
from mifi.formats.sb3_model import SavedModel
from mifi.formats.sb3_spaces import outline, parts_of
from mifi.formats.sources import FormatError
from mifi.studies.evaluation.normalization import Normalization
from mifi.studies.evaluation.spec import EvaluationSpec


def check_fit(model: SavedModel, spec: EvaluationSpec) -> Spaces:
    """The task's spaces. Raises `SpecError`, with both sides, if they are not the model's."""
    judged = spec.evaluated_as
    spaces = judged.task.spaces(judged.task.evaluation_simulator(judged.high_fidelity))
    misfits = []
    if not _sees(model, spaces):
        own, given = outline(model.observation_space), outline(spaces.observation)
        misfits.append(f"the model observes {own}, and the task gives {given}")
    if not _same_actions(model.action_space, spaces.action):
        own, taken = outline(model.action_space, bounds=True), outline(spaces.action, bounds=True)
        misfits.append(f"the model's action is {own}, and the task takes {taken}")
    if misfits:
        advice = "Give the spec of the task that it was trained on"
        cause = f"does not fit the task {judged.task.name}: {'; '.join(misfits)}. {advice}"
        raise FormatError(model.name, cause)
    if isinstance(spec.normalization, Normalization):
        if spaces.has_images:
            raise refuse("normalization", "cannot be applied to a task that observes images")
        spec.normalization.columns(spaces.observation)
    return spaces


def _sees(model: SavedModel, spaces: Spaces) -> bool:
    saved, given = parts_of(model.observation_space), parts_of(spaces.observation)
    if (trained := model.set_widths()) is None:
        return saved.keys() == given.keys() and all(_same_part(saved[k], given[k]) for k in saved)
    # An encoder takes a set of any size.
    return (list(saved), trained) == (list(given), spaces.set_widths)


def _same_part(saved: Space[Any], given: Space[Any]) -> bool:
    """The bounds and the precision of an observation may differ."""
    if not (isinstance(saved, Box) and isinstance(given, Box)):
        return outline(saved) == outline(given)
    if len(given.shape) != 3 or np.uint8 not in (saved.dtype, given.dtype):
        return saved.shape == given.shape
    height, width, channels = given.shape  # SB3 moves a picture's channels to the front
    return saved.dtype == given.dtype and saved.shape in (given.shape, (channels, height, width))


def _same_actions(saved: Space[Any], taken: Space[Any]) -> bool:
    if outline(saved) != outline(taken):
        return False
    if not (isinstance(saved, Box) and isinstance(taken, Box)):
        return True
    # The saved bounds are printed with eight digits.
    return np.allclose([saved.low, saved.high], [taken.low, taken.high], 1e-6, 1e-8)
