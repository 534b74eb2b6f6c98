"""A small study's figures, and ways to read them."""

import base64
import csv
import io
import json
import re

import numpy as np
import plotly.graph_objects as go

from mifi.analysis import figures
from mifi.analysis.figures import FigureOptions
from mifi.analysis.validation import ValidationCurve
from tests.analysis.studies import (
    load,
    trained_study,
)

SMALL = {
    "algorithms": ("PPO", "SAC"),
    "lofi_percent": (0, 12.5, 50, 100),
    "seeds": (1, 2, 3),
    "total_steps": 150_000,
    "n_envs": 4,
}


HOSTILE = "=<b>%{y}</b> $a$ é."
VARIANTS = {
    HOSTILE: {"keep_buffer": False, "algorithms": ["SAC"]},
    "blend": {"schedule": "blend", "algorithms": ["PPO"]},
    "wide": {"n_envs": 8, "total_steps": 96_000, "task": {"spawn": "inside"}},
}


def build(name, progress=1.0, variants=None, **options):
    study, rewards = trained_study(progress, **SMALL, variants=variants)
    options = FigureOptions(**options)
    curves = load(study, rewards, figures.wanted_episodes(name, study, options))
    return figures.study_figure(name, study, options, curves, validations_of(study))


def validations_of(study):
    """At every third of the steps that a run has flown, and none before it has flown."""
    curves = {}
    for run in (run for run in study.runs if run.episodes):
        steps = np.arange(1, 4) * run.course.record.steps // 3
        hifi_steps = np.maximum(steps - run.course.plan.lofi_steps, 0)
        curves[run.run_id] = ValidationCurve(steps, hifi_steps, np.log(steps) - run.seed)
    return curves


def trace(figure, uid):
    return next(trace for trace in figure.data if trace["uid"] == uid)


def points(figure, uid):
    x, y = (trace(figure, uid)[axis] for axis in "xy")
    return (np.frombuffer(base64.b64decode(a["bdata"]), a["dtype"]) for a in (x, y))


def table(figure):
    return list(csv.DictReader(io.StringIO(figure.csv())))


def check(figure):
    go.Figure(json.loads(json.dumps(figure.plotly(), allow_nan=False)))
    assert json.loads(figure.json()) == figure.plotly()
    uids = [trace["uid"] for trace in figure.data]
    assert len(set(uids)) == len(uids)
    assert all(re.fullmatch(r"[\w-]+", uid) for uid in uids)
    header, *rows = csv.reader(io.StringIO(figure.csv()))
    assert all(len(row) == len(header) for row in rows)
    assert bool(rows) != figure.layout["meta"]["empty"]
