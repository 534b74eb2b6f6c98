import numpy as np
import pytest

from mifi.analysis import Buckets, figures
from mifi.analysis.figures import FigureOptions
from tests.analysis.figures import build, points, table, trace
from tests.analysis.studies import (
    buckets_of,
    results_of,
    run_of,
    study_of,
)


def curves_of(histories, bucket=1, **options):
    """A figure of SAC at 60% LoFi, which switches at episode 12,000."""
    runs = [
        run_of(seed, "SAC", 60, seed, step_seconds={"lofi": 0.01, "bluesky": 0.04})
        for seed in range(len(histories))
    ]
    curves = {seed: buckets_of(np.array(h), 12_000, bucket) for seed, h in enumerate(histories)}
    return figures.study_figure("curves", results_of(runs), FigureOptions(**options), curves)


@pytest.mark.parametrize("width", [1, 64])
@pytest.mark.parametrize("smoothing", [None, 0, 5000])
def test_smoothing_never_blurs_across_the_switch(width, smoothing):
    figure = curves_of([[-5.0] * 12_000 + [-30.0] * 8000], width, smoothing=smoothing)
    x, y = points(figure, "mean-SAC-60p0")
    assert set(y[x < 12_000]) == {-5}
    assert set(y[x > 12_000]) == {-30}
    assert np.isnan(y[np.flatnonzero(x < 12_000)[-1] + 1]), "the line breaks at the switch"
    assert [shape["x0"] for shape in figure.layout["shapes"]] == [12_000]


def test_smoothing_is_a_centred_moving_average():
    values = np.random.default_rng(0).normal(size=400)
    _, y = points(curves_of([values], smoothing=21), "mean-SAC-60p0")
    expected = [values[max(0, i - 10) : i + 11].mean() for i in range(400)]
    assert y[:-1] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("seeds", "uid"), [("band", "mean-SAC-60p0"), ("single", "seeds-SAC-60p0")]
)
def test_thinning_keeps_a_dip_of_one_episode(seeds, uid):
    values = np.full(20_000, -5.0)
    values[7777] = -90
    x, y = points(curves_of([values], smoothing=0, seeds=seeds, width=400), uid)
    assert len(x) < 420
    assert (x[np.nanargmin(y)], np.nanmin(y)) == (7777.5, -90)


def test_wide_buckets_keep_their_worst_episode():
    study = results_of([run_of(0, "SAC", 0, 0), run_of(1, "SAC", 0, 1)])
    edges, means = np.array([0, 100]), np.array([-5.0, -5.0])
    worst = {0: np.array([-6.0, -90]), 1: np.array([-70.0, -8])}
    curves = {run: Buckets(edges, np.array([100, 100]), means, worst[run]) for run in worst}
    figure = figures.study_figure("curves", study, FigureOptions(smoothing=0), curves)
    assert list(points(figure, "worst-SAC-0p0"))[1][:2].tolist() == [-70, -90]
    assert [row["worst_episode"] for row in table(figure)] == ["", "", "-70", "-90"]


def test_seeds_count_only_as_far_as_they_have_come():
    rows = table(curves_of([[-2.0] * 30, [-4.0] * 15], bucket=10, smoothing=0))
    assert [(row["episodes"], row["reward"], row["std"][:5], row["n"]) for row in rows] == [
        ("5", "-3", "1.414", "2"),
        ("15", "-3", "1.414", "2"),
        ("25", "-2", "", "1"),
        *((middle, "", "", "") for middle in ("5", "15", "25")),  # the faint line
    ]


@pytest.mark.parametrize(
    ("x", "switch", "per_episode"), [("steps", 1_800_000, 150), ("time", 300, 0.1)]
)
def test_a_zoom_on_any_axis_asks_for_its_episodes(x, switch, per_episode):
    options = {"x": x, "x_min": switch, "x_max": switch + 500 * per_episode, "smoothing": 20}
    figure = curves_of([np.zeros(20_000)], **options)
    assert figure.layout["shapes"][0]["x0"] == pytest.approx(switch)
    assert figure.layout["xaxis"]["range"] == [options["x_min"], options["x_max"]]
    run = run_of(7, "SAC", 60, 0, step_seconds={"lofi": 0.01, "bluesky": 0.04})
    wanted = figures.wanted_episodes("curves", results_of([run]), FigureOptions(**options))
    assert (wanted[7].start, wanted[7].stop) == pytest.approx((11_989, 12_511), abs=1)


def test_a_zoom_beyond_the_episodes_keeps_its_axes():
    assert "range" in build("curves", progress=0.1, x_min=900, x_max=950).layout["xaxis"]


def test_the_transfer_view_marks_windows_penalty_and_recovery():
    dips = {("SAC", 60): [4, 8]}
    study = study_of({("SAC", 60): [-5, -5]}, dips)
    curves = {0: buckets_of(np.zeros(600), 12_000, first=11_800)}
    figure = figures.study_figure("transfer", study, FigureOptions(), curves)
    assert [(shape["x0"], shape["x1"]) for shape in figure.layout["shapes"]] == [
        (0, -100),
        (0, 100),
    ]
    step, recovery = trace(figure, "penalty-SAC-60p0"), trace(figure, "recovery-SAC-60p0")
    assert (step["x"], step["y"]) == ([-100, 0, 0, 100], [-10, -10, -16, -16])
    assert (recovery["x"], recovery["y"]) == ([300], [-10])
    assert next(points(figure, "mean-SAC-60p0"))[0] == -199.5
