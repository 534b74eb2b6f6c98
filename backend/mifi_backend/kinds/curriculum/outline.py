"""What a curriculum or an imported study has to show, and so which views and choices it offers."""

from dataclasses import dataclass

from mifi.analysis import StudyResults
from mifi.analysis.figures import FigureInfo, FigureOptions, figures_of
from mifi.analysis.figures.catalogue import captions_of
from mifi.analysis.figures.views import curves_of, x_of
from mifi.analysis.metrics import Measure
from mifi.analysis.remarks import measured_time_remark, pairing_remark, weak_note, window_remark
from mifi.core.metrics import Metric
from mifi.sector.task import Task
from mifi.spec.splits import split_notes
from mifi.tasks.airspace.task import AirspaceTask

STRESSED_TASKS = (Task, AirspaceTask)
"""Those that have stress tests."""


@dataclass(frozen=True)
class Outline:
    planned: bool
    """It has a spec and evaluations, which a study from logs lacks."""
    is_sector: bool
    has_stress_tests: bool
    scores_flights: bool
    is_hifi_alone: bool
    has_head_start: bool
    evaluated_in: str
    algorithms: list[str]
    splits: list[float]
    variants: list[str]
    """Empty if there is only base."""
    metrics: dict[str, Metric]
    """Those of its tasks that an evaluation averages."""
    measures: dict[str, Measure]
    figures: list[str]
    captions: dict[str, FigureInfo]
    curve_metrics: dict[str, str]
    """Labels, by their value of `metric`."""
    default_x: str
    has_time_axis: bool
    time_metric: str
    penalty: str
    """Like `recovery`, the metric that its pages lead with."""
    recovery: str
    switch_remark: str
    """What its penalties rest on."""
    split_notes: list[str]
    """Where its runs' HiFi steps are not those that their splits say."""
    measured_remark: str
    weak_note: str

    @property
    def leading_metrics(self) -> list[str]:
        return [name for name, metric in self.metrics.items() if metric.shown == "with_reward"]

    def if_mixed(self, *names: str) -> list[str]:
        """These measures, which a study of a HiFi alone cannot have."""
        return [] if self.is_hifi_alone else list(names)

    @property
    def penalties(self) -> list[str]:
        """The one that it leads with, and the raw one beside it."""
        return self.if_mixed(*dict.fromkeys([self.penalty, "transfer_penalty"]))

    def having(self, *names: str) -> list[str]:
        """Those of these figures that it has."""
        return [name for name in names if name in self.figures]

    def has_tab(self, tab: str) -> bool:
        needs = {
            "validation": self.having("validation_steps"),
            "transfer": self.having("transfer", "lofi_share", "fidelity"),
            "heatmaps": self.having("eval_reward", "transfer_penalty", "train_seconds"),
            "variants": self.having("effect_on_eval_reward"),
            "statistics": self.having("gains", "transfer_penalty"),
            "replays": self.planned,
            "stress": self.has_stress_tests,
        }
        return bool(needs.get(tab, True))


def outline_of(results: StudyResults) -> Outline:
    planned = results.spec is not None
    windows = window_remark(results)
    return Outline(
        planned=planned,
        is_sector=results.spec is not None and isinstance(results.spec.task, Task),
        has_stress_tests=results.spec is not None and isinstance(results.spec.task, STRESSED_TASKS),
        scores_flights=results.spec is not None and bool(results.spec.description.agent_metrics),
        is_hifi_alone=results.is_hifi_alone,
        has_head_start=bool(results.head_starts),
        evaluated_in=results.evaluated_in,
        algorithms=results.algorithms,
        splits=results.splits,
        variants=results.variants if results.has_variants else [],
        metrics=results.metrics if planned else {},
        measures=results.measures,
        figures=figures_of(results),
        captions=captions_of(results),
        curve_metrics={curve.option: curve.label for curve in curves_of(results)},
        default_x=x_of(results, FigureOptions()),
        has_time_axis=planned or any(run.course.time_milestones(None) for run in results.runs),
        time_metric=results.time_metric,
        penalty=results.penalty_metric,
        recovery=results.recovery_metric,
        switch_remark=f"{windows} {pairing_remark(results)}" if windows else "",
        split_notes=split_notes(results.spec) if results.spec else [],
        measured_remark=measured_time_remark(results) if planned else "",
        weak_note=weak_note(results),
    )
