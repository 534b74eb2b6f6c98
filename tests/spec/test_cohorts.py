import tracemalloc
from collections import Counter

import numpy as np
import pytest

from mifi.sector.batch import SectorBatch
from mifi.sector.scenarios import Stream, generate
from mifi.sector.task import AIRCRAFT_BYTES, Task
from mifi.spec import SpecError, parse_spec
from mifi.spec.cohorts import cohort_memory_bytes, plan_cohorts
from mifi.spec.lineage import trained_steps

GIB = 2**30
PAPER = parse_spec({})


@pytest.mark.parametrize("gpu", [False, True])
@pytest.mark.parametrize("memory_gib", [1, 2, 40])
@pytest.mark.parametrize("workers", [1, 2, 7, 60, 500])
def test_every_run_is_in_one_cohort_that_fits_and_no_worker_idles(workers, memory_gib, gpu):
    cohorts = plan_cohorts(PAPER, PAPER.runs(), workers, memory_gib * GIB, gpu)
    assert Counter(run for cohort in cohorts for run in cohort) == Counter(PAPER.runs())
    assert len(cohorts) >= min(workers, 210)
    for cohort in cohorts:
        assert len({run.algorithm for run in cohort}) == 1
        assert cohort_memory_bytes(PAPER, cohort) <= memory_gib * GIB


def test_the_papers_grid_costs_four_budgets_in_place_of_six():
    cohorts = plan_cohorts(PAPER, PAPER.runs(), 2, 12 * GIB, gpu=False)
    steps = sum(sum(trained_steps(PAPER, cohort).values()) for cohort in cohorts)
    assert steps == 5 * 7 * 4 * 3_000_000


def test_a_gpu_takes_an_algorithms_runs_at_once():
    cohorts = plan_cohorts(PAPER, PAPER.runs(), 1, 40 * GIB, gpu=True)
    assert [len(cohort) for cohort in cohorts] == [42] * 5
    assert cohorts[0][0].algorithm == "SAC"


def test_sb3_trains_each_run_alone_and_in_full():
    spec = parse_spec({"engine": "sb3"})
    assert len(plan_cohorts(spec, spec.runs(), 2, 12 * GIB, gpu=False)) == 210
    assert sum(trained_steps(spec, spec.runs()).values()) == 210 * 3_000_000


def test_a_run_too_large_for_any_worker_is_refused():
    spec = parse_spec({"total_steps": 1e8, "hyperparameters": {"TD3": {"buffer_size": 5e7}}})
    with pytest.raises(SpecError, match=r"hyperparameters\.TD3: one run needs about 7\.\d GiB"):
        plan_cohorts(spec, spec.runs(), 2, 4 * GIB, gpu=False)


def test_the_aircraft_of_a_run_count_in_the_simulators_that_it_uses():
    crowded = {"circle_area_nm2": 10_000, "density_per_nm2": 0.04, "density_std_per_nm2": 0}
    values = {"algorithms": "SAC", "n_envs": 4096, "task": crowded | {"episode_steps": 3}}
    spec = parse_spec(values | {"total_steps": 50_000, "lofi_percent": [0, 100], "seeds": 1})
    in_bluesky, in_lofi = spec.runs()
    with pytest.raises(
        SpecError, match=r"^n_envs: one run needs about 4\.\d GiB .* fewer aircraft"
    ):
        plan_cohorts(spec, [in_bluesky], 1, 2 * GIB, gpu=False)
    assert plan_cohorts(spec, [in_lofi], 1, 2 * GIB, gpu=False) == [[in_lofi]]


@pytest.mark.parametrize("simulator", ["lofi", "twin", "bluesky"])
def test_an_aircraft_takes_a_little_less_memory_than_is_estimated(simulator):
    task = Task(circle_area_nm2=10_000, min_area_nm2=9000, density_per_nm2=0.04, episode_steps=2)
    batch = SectorBatch(task, 50)

    def fly_an_episode():
        batch.reset(generate(task, Stream.TRAINING, 1, range(batch.size)), simulator)
        batch.step(np.zeros((batch.size, 2)))

    fly_an_episode()
    tracemalloc.start()
    fly_an_episode()
    fly_an_episode()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 0.5 < peak_bytes / (batch.size * task.most_aircraft) / AIRCRAFT_BYTES[simulator] < 1
