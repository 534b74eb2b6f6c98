from dataclasses import replace

import numpy as np
import pytest

from mifi.analysis import figures
from mifi.analysis.figures import FigureOptions, style
from mifi.analysis.figures.outcomes import pareto_front
from tests.analysis.figures import check, trace
from tests.analysis.studies import (
    straight_flight,
    study_of,
)


def test_a_heatmap_prints_mean_and_deviation_and_parts_the_classes():
    rewards = {("PPO", 0): [-20, -22], ("SAC", 0): [-10, -14], ("SAC", 60): [-8, None]}
    figure = figures.study_figure("eval_reward", study_of(rewards), FigureOptions())
    assert trace(figure, "values")["text"] == [
        "<b>−21.0</b> ± 1.4",
        "<b>−12.0</b> ± 2.8",
        "<b>−8.0</b>*",
    ]
    off_policy = trace(figure, "Off-policy")
    assert off_policy["z"] == [[-12, -8]]
    assert off_policy["customdata"] == [[["SAC", 0], ["SAC", 60]]]
    assert off_policy["y0"] > trace(figure, "On-policy")["y0"] + 1
    assert "Partial" in figure.layout["meta"]["note"]


@pytest.mark.parametrize("value", [0, 5, 1e30, -1e30])
def test_a_heatmap_of_equal_values_has_a_scale_around_them(value):
    study = study_of({("SAC", 0): [value], ("SAC", 60): [value]})
    scale = figures.study_figure("eval_reward", study, FigureOptions()).layout["coloraxis"]
    assert scale["cmin"] < value < scale["cmax"]


@pytest.mark.parametrize(
    ("name", "percent"),
    [("eval_reward", 25), ("train_seconds", -30), ("transfer_penalty", -50), ("recovery", 1.5)],
)
def test_heatmaps_relative_to_pure_hifi(name, percent):
    study = study_of({("SAC", 0): [-10, -14], ("SAC", 60): [-8, -10]}, {("SAC", 60): [5, 7]})
    figure = figures.study_figure(name, study, FigureOptions(relative=True, lofi_percent=[60]))
    assert trace(figure, "Off-policy")["z"] == [[pytest.approx(percent)]]


def test_the_recovery_heatmap_shows_runs_that_did_not_recover():
    cells = {("SAC", 20): [1, 1], ("SAC", 60): [1, 1]}
    study = study_of(cells, cells)
    never = {"recovery": "not_recovered", "recovery_episodes": None, "observed_episodes": 8000}
    runs = [replace(run, transfer=run.transfer.model_copy(update=never)) for run in study.runs[1:]]
    study = replace(study, runs=[study.runs[0], *runs])
    figure = figures.study_figure("recovery", study, FigureOptions())
    assert trace(figure, "values")["text"] == ["<b>≥ 4,150</b><br>1/2 back", "not recovered"]
    assert trace(figure, "Off-policy")["z"] == [[4150, None]]
    check(figures.study_figure("recovery", study, FigureOptions(lofi_percent=[60])))


def luminance(colour):
    channels = np.frombuffer(bytes.fromhex(colour[1:]), np.uint8) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


@pytest.mark.parametrize("theme", style.THEMES.values(), ids=style.THEMES)
def test_cell_text_is_legible_and_the_lofi_scale_is_ordered(theme):
    for scale in theme.sequential, theme.diverging:
        for position in np.linspace(0, 1, 101):
            colour = style.on_scale(scale, position)
            dark, light = sorted(map(luminance, (colour, style.ink_on(colour))))
            assert (light + 0.05) / (dark + 0.05) >= 4.5
    assert all(np.diff([luminance(theme.lofi(percent)) for percent in range(0, 101, 10)]) > 0)


def test_the_pareto_front_is_what_nothing_dominates():
    costs, rewards = np.random.default_rng(0).integers(0, 6, (2, 200, 8))
    for cost, reward in zip(costs, rewards, strict=True):
        no_worse = (cost[:, None] <= cost) & (reward[:, None] >= reward)
        dominated = (no_worse & ~no_worse.T).any(axis=0)
        assert sorted(pareto_front(cost, reward)) == np.flatnonzero(~dominated).tolist()


def test_close_points_of_the_front_share_the_label_of_the_best():
    rewards = {0: -8, 1: -8.01, 2: -8.02, 50: -9, 100: -20}
    study = study_of({("SAC", split): [reward] for split, reward in rewards.items()})

    def labels(**zoom):
        figure = figures.study_figure("pareto", study, FigureOptions(cost="hifi_steps", **zoom))
        return [text for each in figure.data for text in each.get("text", ()) if text]

    assert labels() == ["0%", "50%", "100%"]
    assert labels(zoom=["y:-8.03:-7.99"]) == ["0%", "1%", "2%", "50%", "100%"]


def test_baselines_are_named_in_the_legend_where_they_cover_no_point():
    levels = {"straight": straight_flight(-26.7), "mvp": straight_flight(-8.1)}
    study = replace(study_of({("SAC", 0): [-26.5], ("SAC", 100): [-8]}), baselines={"base": levels})

    def drawn(**options):
        figure = figures.study_figure("pareto", study, FigureOptions(**options))
        assert figure.layout["annotations"] == []
        keys = [trace for trace in figure.data if "baseline" in trace.get("name", "")]
        names = {key["line"]["dash"]: key["name"] for key in keys}
        return {names[line["line"]["dash"]]: line["y0"] for line in figure.layout["shapes"]}

    assert drawn() == {"straight baseline, −26.70": -26.7, "mvp baseline, −8.10": -8.1}
    assert list(drawn(hide=["baseline-mvp"]).values()) == [-26.7]
