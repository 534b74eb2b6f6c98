from typing import get_args

import pytest

from mifi.spec import parse_spec
from mifi.spec.kinds import KINDS, KindName
from mifi_backend.kinds.registry import STUDY_KINDS
from mifi_backend.store.tables import Run, Study
from mifi_backend.web.rendering import templates
from mifi_worker.handlers.registry import HANDLERS

PRESETS = {"curriculum": "ablation", "hierarchy": "hierarchy-12", "search": "search"}


def test_every_layer_lists_the_same_kinds():
    launched = {name for name, kind in STUDY_KINDS.items() if kind.launch}
    assert launched == set(HANDLERS)
    trained = {name for name in launched if STUDY_KINDS[name].launch.trains}
    assert trained == set(KINDS) == set(get_args(KindName))
    for kind in STUDY_KINDS.values():
        assert {f"{kind.folder}/run.html", f"{kind.folder}/report.html"} <= set(
            templates.list_templates()
        )


@pytest.mark.parametrize("name", KINDS)
def test_a_worker_can_do_every_job_that_a_kind_queues(name):
    spec, launch = parse_spec({"preset": PRESETS[name]}), STUDY_KINDS[name].launch
    assert bool(launch.baseline_jobs(Study(id=1), spec)) == bool(HANDLERS[name].baselines)
    assert bool(launch.resolve_replay) == bool(HANDLERS[name].replay)


@pytest.mark.parametrize("name", KINDS)
def test_runs_come_back_from_their_rows_and_each_is_planned_once(name):
    spec = parse_spec({"preset": PRESETS[name]})
    runs = [spec.run_of(Run.of(1, run)) for run in spec.runs()]
    assert runs == spec.runs()
    planned = [run for job in spec.plan_jobs(runs, 3, 2**34, False) for run in job]
    assert sorted(planned, key=runs.index) == runs
    assert {run.algorithm for run in runs} <= set(STUDY_KINDS[name].launch.learners)
