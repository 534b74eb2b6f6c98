"""A study's stress tests: the form that launches one, and one test's results."""

from functools import partial

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from mifi.spec import BASE_VARIANT, StudySpec
from mifi_backend.features.stress.designs import Sweep, design_of
from mifi_backend.features.stress.jobs import DEFAULT_SCENARIOS, MAX_SCENARIOS, MAX_VALUES
from mifi_backend.features.stress.queries import (
    list_stress_tests,
    pilot_name,
    read_stress_test,
    replay_address,
)
from mifi_backend.features.studies.pages import study_page
from mifi_backend.features.studies.runs import list_runs
from mifi_backend.kinds.curriculum.flights import run_options
from mifi_backend.kinds.curriculum.outline import STRESSED_TASKS
from mifi_backend.kinds.curriculum.recordings import chosen_pilot
from mifi_backend.results.listings import Pilot
from mifi_backend.results.models import Run
from mifi_backend.results.rows import row_of, spec_of
from mifi_backend.store.tables import Study
from mifi_backend.web.dependencies import Reader
from mifi_backend.web.spec_text import as_text

router = APIRouter()


def _defaults(spec: StudySpec) -> dict[str, str]:
    """What the form offers for one variant's policies."""
    design = design_of(spec)
    return {name: as_text(design.default_values(name)) for name in design.sweeps}


@router.get("/studies/{study_id}/stress")
def stress_page(
    request: Request,
    connection: Reader,
    study_id: int,
    run: Pilot | None = None,
    test: int | None = None,
    sweep: Sweep | None = None,
) -> HTMLResponse:
    """It shows the test asked for, or else the newest: of the pilot, if one is asked for."""
    spec = spec_of(row_of(connection, Study, study_id))
    listed = [each for each in list_runs(connection, study_id) if isinstance(each, Run)]
    runs = [each for each in listed if each.eval_reward is not None]
    has_tab = isinstance(spec.task, STRESSED_TASKS)
    baselines = design_of(spec).baselines if has_tab else {}
    if not has_tab or not (runs or baselines):
        return study_page(request, connection, study_id, "stress", runs={})
    tests = list_stress_tests(connection, study_id)
    fitting = [each for each in tests if (each.id == test if test else run in (None, each.pilot))]
    shown = read_stress_test(connection, fitting[0].id) if fitting else None
    chosen = chosen_pilot(runs, baselines, run or (shown and shown.pilot))
    variant = chosen.variant if isinstance(chosen, Run) else BASE_VARIANT
    own = spec.variant(variant)
    design = design_of(own)
    variants = {str(each.id): each.variant for each in runs} | dict.fromkeys(
        baselines, BASE_VARIANT
    )
    return study_page(
        request,
        connection,
        study_id,
        "stress",
        template=design.template,
        runs=run_options(runs) | dict(baselines),
        pilot_name=partial(pilot_name, listed, baselines),
        gone=None if shown else test,
        chosen=chosen.id if isinstance(chosen, Run) else chosen,
        metrics=own.description.metrics,
        variant=variant,
        variants=variants,
        defaults={name: _defaults(spec.variant(name)) for name in set(variants.values())},
        scenarios=min(spec.eval_episodes, DEFAULT_SCENARIOS),
        most_scenarios=MAX_SCENARIOS if design.draws_scenarios else spec.eval_episodes,
        tests=tests,
        shown=shown,
        sweep=sweep,
        replay_address=partial(replay_address, design),
        sweeps={name: design.sweeps[name] for name in shown.sweeps} if shown else {},
        SWEEPS=design.sweeps,
        points_macro=design.points_macro,
        MAX_VALUES=MAX_VALUES,
    )
