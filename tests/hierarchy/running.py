"""Training in this process, with files in memory."""

from dataclasses import dataclass, field

from mifi.hierarchy.interface import EvolutionJob
from mifi.hierarchy.training import train
from mifi.learning.interface import Directive
from mifi.studies.hierarchy.spec import HierarchySpec

SMALL = HierarchySpec(seeds=[0, 1], population=10, generations=8, lofi_generations=10)


class Files(dict):
    full = False

    def write(self, name, data):
        if self.full:
            raise OSError("no space left")
        self[name] = data
        return name

    def read(self, name):
        if name not in self:
            raise FileNotFoundError(name)
        return self[name]


@dataclass
class Log:
    orders: dict = field(default_factory=dict)
    """By generation."""
    scores: dict = field(default_factory=dict)
    checkpoints: list = field(default_factory=list)
    errors: list = field(default_factory=list)
    trained: dict = field(default_factory=dict)

    def on_round(self, reports):
        self.scores |= {(report.run_id, report.generation): report.score for report in reports}
        return self.orders.get(reports[0].generation, Directive())

    def on_checkpoint(self, checkpoint):
        self.checkpoints.append(checkpoint)

    def on_checkpoint_failed(self, error):
        self.errors.append(error)

    def on_trained(self, runs):
        self.trained |= runs

    def weights(self):
        return {run_id: run.weights for run_id, run in self.trained.items()}


def run(spec=SMALL, only=None, orders=None, files=None, resume=None):
    runs = {i: run for i, run in enumerate(spec.runs()) if only is None or i in only}
    log = Log(orders or {})
    train(EvolutionJob(spec, runs, Files() if files is None else files, resume), log)
    return log
