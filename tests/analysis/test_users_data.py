"""Names and seeds that users choose, and that the lab's own studies never have."""

from dataclasses import replace

import numpy as np
import pytest

from mifi.analysis.differences import from_base, variant_cautions
from mifi.analysis.figures import FigureOptions
from mifi.analysis.figures.curves import run_curve
from mifi.analysis.summary import by_seed
from mifi.core.metrics import Metric
from mifi.spec import parse_spec
from tests.analysis.figures import table
from tests.analysis.studies import buckets_of, dip_of, results_of, run_of
from tests.learning.walk import Walk


@pytest.mark.parametrize("name", ["steps", "n", "std"])
def test_a_metric_does_not_share_a_column_of_its_curve(name, monkeypatch):
    monkeypatch.setattr(Walk, "episode_metrics", lambda _: (Metric(name),))
    spec = parse_spec({"task": {"name": "walk"}, "algorithms": ["SAC"]})
    study = results_of([run_of(0, "SAC", 0, 1, spec=spec, episodes=10)], spec)
    figure = run_curve(study, FigureOptions(metric=name), {0: buckets_of(np.full(10, 7.0))})
    assert len(set(figure.table.columns)) == len(figure.table.columns)
    assert table(figure)[0][f"metric_{name}"] == "7"


def test_logs_that_repeat_a_seed_count_as_their_mean():
    dips = [(1, dip_of(2)), (1, dip_of(6)), (1, None), (2, dip_of(1))]
    runs = [run_of(at, "SAC", 50, seed, transfer=dip) for at, (seed, dip) in enumerate(dips)]
    logs = replace(results_of(runs), spec=None)
    assert by_seed(logs, "transfer_penalty").tolist() == [[[-4, -1]]]


def test_a_variant_with_other_metrics_names_them_and_needs_no_caution():
    metrics = ["fuel", {"name": "top", "key": "speed", "over_steps": "max"}]
    base = {"task": {"name": "gymnasium"}, "high_fidelity": "Pendulum-v1", "algorithms": ["SAC"]}
    spec = parse_spec(base | {"variants": {"more": {"task": {"metrics": metrics}}}})
    (change,) = from_base(spec, "more", "SAC")
    assert change.values == ["none", "fuel (over_steps last), top (key speed, over_steps max)"]
    assert change.caution is None
    runs = [run_of(at, "SAC", 0, 1, name, spec) for at, name in enumerate(["base", "more"])]
    assert variant_cautions(results_of(runs, spec)) == []
