"""A user's metric keeps its digits at any scale, and mere rounding stays zero."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from mifi.analysis import Spread, wording
from mifi.analysis.figures import FigureOptions, study_figure
from mifi.analysis.tables import latex_column
from mifi.core.metrics import Metric
from mifi.spec import parse_spec
from mifi_backend.web.filters import FILTERS
from tests.analysis.studies import results_of, run_of
from tests.learning.walk import Walk

LEAK = Metric("leak")


@pytest.mark.parametrize(
    ("mean", "std", "page", "latex"),
    [
        (-1.6e-10, 3e-11, "−1.6e−10 ± 0.3e−10", r"-1.60{\times}10^{-10} \pm 3.0{\times}10^{-11}"),
        (3e-4, 1e-4, "0.00030 ± 0.00010", r"0.000300 \pm 0.000100"),
        (0, 0.003, "0.0000 ± 0.0030", r"0.0000 \pm 0.0030"),
        (1e-8, 0.5, "0.00 ± 0.50", r"0.000 \pm 0.500"),
        (0.05, 0.12, "0.050 ± 0.120", r"0.0500 \pm 0.1200"),
    ],
)
def test_tables_show_the_digits_of_a_metric(mean, std, page, latex):
    spread = Spread(mean=mean, std=std, n=3)
    assert FILTERS["reading"](spread, LEAK) == page
    assert latex_column([spread], metric=LEAK) == [f"${latex}$"]


def test_a_heatmap_shows_the_digits_of_a_metric(monkeypatch):
    monkeypatch.setattr(Walk, "episode_metrics", lambda _: (LEAK,))
    spec = parse_spec({"task": {"name": "walk"}, "algorithms": ["SAC"]})
    run = run_of(0, "SAC", 0, 1, spec=spec, eval_reward=1)
    study = results_of([replace(run, metrics={"leak": -1.6e-10})], spec)
    assert "−1.60e−10" in str(study_figure("leak", study, FigureOptions(), {}, {}))


def test_rounding_is_zero_only_beside_larger_numbers():
    def baseline_beside(mean):
        cells = [SimpleNamespace(metrics={"leak": Spread(mean=mean, std=None, n=1)})]
        return FILTERS["baseline_reading"](Spread(mean=2.5e-16, std=0, n=9), LEAK, cells)

    assert [baseline_beside(0.2), baseline_beside(1e-15)] == ["0.00", "2.5e−16"]
    assert wording.reward(3e-14, signed=True) == "+0.00"
    assert list(map(wording.effect_size, [2e-4, 4e-3])) == ["+0.00020", "+0.004"]
