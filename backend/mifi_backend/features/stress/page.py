"""A study's stress tests: the form that launches one, and one test's results."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from mifi.analysis.stress import SWEEPS, Sweep
from mifi.sector.task import Task
from mifi_backend.features.stress.jobs import DEFAULT_SCENARIOS, MAX_VALUES, default_values
from mifi_backend.features.stress.queries import list_stress_tests, read_stress_test, replay_address
from mifi_backend.features.studies.pages import study_page
from mifi_backend.features.studies.runs import list_runs
from mifi_backend.kinds.curriculum.flights import chosen_run, run_name, run_options
from mifi_backend.results.models import Run
from mifi_backend.results.rows import row_of, spec_of
from mifi_backend.store.tables import Study
from mifi_backend.web.dependencies import Reader

CONDITIONS = {
    "density_factor": "Density × %s",
    "separation_nm": "Separation %s NM",
    "wind_kt": "Wind %s kt",
}

router = APIRouter()


@router.get("/studies/{study_id}/stress")
def stress_page(
    request: Request,
    connection: Reader,
    study_id: int,
    run: int | None = None,
    test: int | None = None,
    sweep: Sweep | None = None,
) -> HTMLResponse:
    """It shows the test asked for, or else the newest: of the run, if one is asked for."""
    spec = spec_of(row_of(connection, Study, study_id))
    listed = [each for each in list_runs(connection, study_id) if isinstance(each, Run)]
    runs = [each for each in listed if each.eval_reward is not None]
    if not runs or not isinstance(spec.task, Task):  # another task has no such tab
        return study_page(request, connection, study_id, "stress", runs={})
    tests = list_stress_tests(connection, study_id)
    fitting = [each for each in tests if each.id == test] or [
        each for each in tests if run in (None, each.run_id)
    ]
    shown = read_stress_test(connection, fitting[0].id) if fitting else None
    chosen = chosen_run(runs, run or (shown and shown.run_id))
    task = Task.of(spec.variant(chosen.variant).task)
    return study_page(
        request,
        connection,
        study_id,
        "stress",
        runs=run_options(runs),
        names={each.id: run_name(each) for each in listed},
        chosen=chosen,
        defaults={name: default_values(task, name) for name in SWEEPS},
        scenarios=min(spec.eval_episodes, DEFAULT_SCENARIOS),
        tests=tests,
        shown=shown,
        sweep=sweep,
        replay_address=replay_address,
        sweeps={name: SWEEPS[name] for name in shown.sweeps} if shown else {},
        SWEEPS=SWEEPS,
        CONDITIONS=CONDITIONS,
        MAX_VALUES=MAX_VALUES,
    )
