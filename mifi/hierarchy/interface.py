"""What passes between the evolution and whoever runs it. Importing this needs no Numba."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from pydantic import BaseModel, ConfigDict

from mifi.learning.interface import Checkpoint, CheckpointFiles, Directive, TrainedRun
from mifi.studies.hierarchy.spec import HierarchyRun, HierarchySpec


class Record(BaseModel):
    """The base of a hierarchy run's results, which are frozen and hold only finite numbers."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class Score(Record):
    """Means over a set of starts, for one rollout of the whole team."""

    performance: float
    violations: float
    delay: float
    unlanded: float
    hifi_calls: float
    lofi_calls: float
    clean_share: float
    """The share of the starts from which every aircraft lands with no violation."""


class TeamEvaluation(Record):
    """A team on the evaluation starts."""

    version: Literal[1] = 1
    score: Score
    noisy: list[Score]
    """For each of the spec's `noise_offsets`."""
    worst_start: int
    measured_seconds: float
    """Processor time of one rollout."""
    converged_generation: int | None = None


class ArrivalFrame(Record):
    """Lists run over the aircraft."""

    positions: list[tuple[float, float, float]]
    groups: list[int]
    """The lowest aircraft of its HiFi group; −1 in LoFi, and −2 once it has landed."""
    violations: list[tuple[int, int]]


class ArrivalReplay(Record):
    """One rollout, from its start to its last step. x is east, y north and z up."""

    version: Literal[1] = 1
    control: Literal["hierarchy", "hifi_only", "direct"]
    airports: list[tuple[float, float, float]]
    """Of each aircraft."""
    separation: float
    handover_range: float
    score: Score
    frames: list[ArrivalFrame]


@dataclass(frozen=True)
class GenerationReport:
    """What a run reports after each generation."""

    run_id: int
    generation: int
    """Counted from 0."""
    score: Score
    """The score of the generation's best team on the validation starts."""


class EvolutionListener(Protocol):
    """As `mifi.learning.interface.Listener`, with a generation for a round."""

    def on_round(self, reports: Sequence[GenerationReport]) -> Directive: ...

    def on_checkpoint(self, checkpoint: Checkpoint) -> None:
        """The checkpoint's `episodes` count generations."""

    def on_checkpoint_failed(self, error: OSError) -> None: ...

    def on_trained(self, runs: Mapping[int, TrainedRun]) -> None:
        """`mifi.hierarchy.teams.load_team` opens the weights. The zip holds them and the spec."""


@dataclass(frozen=True)
class EvolutionJob:
    """The hierarchy runs to evolve together, and where their checkpoints are kept."""

    spec: HierarchySpec
    runs: Mapping[int, HierarchyRun]
    """By run id. On a resume, leave out those that have ended."""
    files: CheckpointFiles
    resume: Checkpoint | None = None
