"""Training without a store: checkpoints and results kept in memory."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from mifi.learning.interface import Checkpoint, Directive, RoundReport, TrainedRun


class MemoryFiles:
    """Keeps checkpoint files in memory, for training without a store."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def write(self, name: str, data: bytes) -> str:
        stored = f"{len(self.files)}-{name}"
        self.files[stored] = data
        return stored

    def read(self, name: str) -> bytes:
        if name not in self.files:
            raise FileNotFoundError(name)
        return self.files[name]


class Recorder:
    """A listener that keeps what it is told, by run id."""

    def __init__(self) -> None:
        self.rounds: dict[int, list[RoundReport]] = defaultdict(list)
        self.switched: dict[int, bytes] = {}
        self.switch_models: dict[int, bytes] = {}
        self.trained: dict[int, TrainedRun] = {}
        self.failed: dict[int, str] = {}
        self.checkpoints: list[Checkpoint] = []

    def validated(self, run_id: int) -> list[RoundReport]:
        """The run's rounds that have a `validation`."""
        return [report for report in self.rounds[run_id] if report.validation]

    def on_round(self, reports: Sequence[RoundReport]) -> Directive:
        for report in reports:
            self.rounds[report.run_id].append(report)
        return Directive()

    def on_switched(self, runs: Mapping[int, TrainedRun]) -> None:
        self.switched |= {run_id: run.weights for run_id, run in runs.items()}
        self.switch_models |= {run_id: run.model_zip for run_id, run in runs.items()}

    def on_checkpoint(self, checkpoint: Checkpoint) -> None:
        self.checkpoints.append(checkpoint)

    def on_checkpoint_failed(self, error: OSError) -> None:
        raise error

    def on_failed(self, run_id: int, reason: str) -> None:
        self.failed[run_id] = reason

    def on_trained(self, runs: Mapping[int, TrainedRun]) -> None:
        self.trained |= runs
