"""What a curriculum or an imported study has to show, and so which views and choices it offers."""

from dataclasses import dataclass

from mifi.analysis import StudyResults
from mifi.analysis.figures import FigureName, figures_of
from mifi.analysis.figures.options import EPISODE_METRIC
from mifi.analysis.remarks import measured_time_remark, pairing_remark, window_remark


@dataclass(frozen=True)
class Outline:
    planned: bool
    """It has a spec and evaluations, which a study from logs lacks."""
    algorithms: list[str]
    splits: list[float]
    variants: list[str]
    """Empty if there is only base."""
    figures: list[FigureName]
    curve_metrics: list[str]
    has_time_axis: bool
    time_metric: str
    penalty: str
    """Like `recovery`, the metric that its pages lead with."""
    recovery: str
    switch_remark: str
    """What its penalties rest on."""
    measured_remark: str

    @property
    def penalties(self) -> list[str]:
        """The one that it leads with, and the raw one beside it."""
        return list(dict.fromkeys([self.penalty, "transfer_penalty"]))

    def having(self, *names: str) -> list[str]:
        """Those of these figures that it has."""
        return [name for name in names if name in self.figures]

    def has_tab(self, tab: str) -> bool:
        needs = {
            "transfer": self.having("transfer", "lofi_share", "fidelity"),
            "heatmaps": self.having("eval_reward", "transfer_penalty", "train_seconds"),
            "variants": self.having("effect_on_eval_reward"),
            "statistics": self.having("gains", "transfer_penalty"),
        }
        return bool(needs.get(tab, self.planned or tab not in ("replays", "stress")))


def outline_of(results: StudyResults) -> Outline:
    courses, planned = {run.course for run in results.runs}, results.spec is not None
    logged = {metric for course in courses for metric in course.metrics}
    windows = window_remark(results)
    return Outline(
        planned=planned,
        algorithms=results.algorithms,
        splits=results.splits,
        variants=results.variants if results.has_variants else [],
        figures=figures_of(results),
        curve_metrics=[name for name, metric in EPISODE_METRIC.items() if metric in logged],
        has_time_axis=planned or any(course.time_marks(None) for course in courses),
        time_metric=results.time_metric,
        penalty=results.penalty_metric,
        recovery=results.recovery_metric,
        switch_remark=f"{windows} {pairing_remark(results)}" if windows else "",
        measured_remark=measured_time_remark(results) if planned else "",
    )
