"""A trained team as a file."""

import io
import zipfile

import safetensors.numpy

from mifi.hierarchy.rollouts import Team
from mifi.learning.interface import TrainedRun
from mifi.spec import write_text
from mifi.studies.hierarchy.spec import HierarchySpec


def export_team(spec: HierarchySpec, team: Team) -> TrainedRun:
    """Pack a team as a safetensors file, and as a zip that also holds its spec."""
    arrays = {name: weights for name, weights in vars(team).items() if weights is not None}
    weights = safetensors.numpy.save(arrays, {"format": "mifi-team-1"})
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("team.safetensors", weights)
        archive.writestr("spec.yaml", write_text(spec.model_dump(mode="json")))
    return TrainedRun(weights, buffer.getvalue())


def load_team(weights: bytes) -> Team:
    """Open the safetensors file that `export_team` made."""
    return Team(**safetensors.numpy.load(weights))
