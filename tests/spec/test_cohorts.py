from collections import Counter

import pytest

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
