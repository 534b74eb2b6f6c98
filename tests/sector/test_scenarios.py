import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from mifi.sector.scenarios import MAX_CORNERS, Stream, generate
from mifi.spec import SpecError, Task, parse_spec
from tests.sector.flying import tasks

properties = settings(max_examples=60, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 2**63 - 1)


def cross(a, b):
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def edges(sector):
    return np.roll(sector, -1, axis=0) - sector


def area_nm2(sector):
    return cross(sector, edges(sector)).sum() / 2


def starts_nm(scenarios, i):
    return np.column_stack([scenarios.x_nm[i], scenarios.y_nm[i]])[: scenarios.aircraft[i]]


def depths_nm(sector, points):
    """(points, edges): how far inside each edge each point lies."""
    return cross(edges(sector), points[:, None] - sector) / np.hypot(*edges(sector).T)


def waypoints_nm(scenarios, i):
    """Where each aircraft's track leaves the sector."""
    sector, points = scenarios.sector_nm(i), starts_nm(scenarios, i)
    track_rad = scenarios.track_rad[i, : len(points)]
    heading = np.column_stack([np.sin(track_rad), np.cos(track_rad)])
    closing = depths_nm(sector, points) - depths_nm(sector, points + heading)
    reach_nm = np.where(closing > 0, depths_nm(sector, points) / closing, np.inf).min(axis=1)
    return points + reach_nm[:, None] * heading


def along_boundary_nm(sector, points):
    """Each point's edge, and how far round the boundary it lies."""
    edge = np.abs(depths_nm(sector, points)).argmin(axis=1)
    lengths_nm = np.hypot(*edges(sector).T)
    return edge, (np.cumsum(lengths_nm) - lengths_nm)[edge] + np.hypot(*(points - sector[edge]).T)


@properties
@given(task=tasks(), seed=seeds, index=seeds)
def test_any_task_gives_scenarios_that_keep_its_figures(task, seed, index):
    scenarios = generate(task, Stream.TRAINING, seed, index)
    sector, points = scenarios.sector_nm(0), starts_nm(scenarios, 0)
    assert np.pi * (sector**2).sum(axis=1) == pytest.approx(task.circle_area_nm2)
    assert task.min_area_nm2 <= area_nm2(sector) <= task.circle_area_nm2
    assert max(task.min_aircraft, task.observed_aircraft + 1) <= len(points) <= 500

    depth_nm = depths_nm(sector, points).min(axis=1)
    assert np.all(depth_nm > 0 if task.spawn == "inside" else np.abs(depth_nm) < 1e-8)
    assert np.hypot(*(points[1:] - points[0]).T).min() >= task.start_clearance_nm
    halfway = (points + waypoints_nm(scenarios, 0)) / 2
    assert depths_nm(sector, halfway).min() > 1e-10, "every route crosses the sector"

    speed_mps = scenarios.speed_mps[0, : len(points)]
    assert task.min_speed_mps <= speed_mps.min()
    assert speed_mps.max() <= min(task.max_speed_mps, task.speed_cap_mps)


@properties
@given(keys=st.lists(st.tuples(seeds, seeds), min_size=2, max_size=6))
def test_a_scenario_depends_on_its_own_seed_and_index_alone(keys):
    together = generate(Task(), Stream.TRAINING, *zip(*keys, strict=True))
    alone = generate(Task(), Stream.TRAINING, *keys[-1])
    for name, values in vars(alone).items():
        assert np.array_equal(values[0], getattr(together, name)[-1])


def test_streams_seeds_and_indices_never_share_a_scenario():
    seed, index = np.indices((40, 40)).reshape(2, -1)
    starts = [generate(Task(), stream, seed, index).x_nm[:, 0] for stream in Stream]
    assert len(np.unique(starts)) == 3 * 40 * 40


def test_the_evaluation_scenarios_stay_the_same_across_releases():
    scenarios = generate(Task(), Stream.EVALUATION, 0, [0, 999])
    assert scenarios.aircraft.tolist() == [15, 14]
    assert scenarios.track_rad[:, 4] == pytest.approx([-1.59459478, 0.98090189])


def test_density_and_speed_follow_their_distributions():
    task = Task(circle_area_nm2=40_000, min_area_nm2=30_000, max_speed_mps=230)
    scenarios = generate(task, Stream.TRAINING, 0, np.arange(1000))
    areas_nm2 = [area_nm2(scenarios.sector_nm(i)) for i in range(1000)]
    assert stats.kstest(scenarios.aircraft / areas_nm2, stats.norm(0.005, 0.001).cdf).pvalue > 0.01
    assert stats.kstest(scenarios.speed_mps[:, 0], stats.uniform(200, 30).cdf).pvalue > 0.01


def test_start_speeds_are_capped_at_the_mach_limit():
    speed_mps = generate(Task(), Stream.TRAINING, 0, np.arange(4000)).speed_mps[:, 0]
    assert speed_mps.max() == pytest.approx(237.228, abs=1e-3)
    assert np.mean(speed_mps == speed_mps.max()) == pytest.approx((250 - 237.228) / 50, abs=0.02)


def test_starts_are_uniform_on_the_boundary_and_waypoints_on_the_other_edges():
    scenarios = generate(Task(start_clearance_nm=0), Stream.TRAINING, 0, np.arange(200))
    start_shares, waypoint_shares = [], []
    for i in range(200):
        sector = scenarios.sector_nm(i)
        lengths_nm = np.hypot(*edges(sector).T)
        edge, start_nm = along_boundary_nm(sector, starts_nm(scenarios, i))
        _, waypoint_nm = along_boundary_nm(sector, waypoints_nm(scenarios, i))
        past_edge_nm = (waypoint_nm - np.cumsum(lengths_nm)[edge]) % lengths_nm.sum()
        start_shares.extend(start_nm / lengths_nm.sum())
        waypoint_shares.extend(past_edge_nm / (lengths_nm.sum() - lengths_nm[edge]))
    assert max(waypoint_shares) < 1
    assert stats.kstest(start_shares, "uniform").pvalue > 0.01
    assert stats.kstest(waypoint_shares, "uniform").pvalue > 0.01


def test_starts_inside_are_uniform_over_the_area():
    task = Task(spawn="inside", start_clearance_nm=0)
    scenarios = generate(task, Stream.TRAINING, 0, np.arange(200))
    shares = []
    for i in range(200):
        sector = scenarios.sector_nm(i)
        centre_depths_nm = depths_nm(sector, sector.mean(axis=0)[None])
        # The sector, shrunk about that centre until it touches the point, has scale² of its area.
        scale = (1 - depths_nm(sector, starts_nm(scenarios, i)) / centre_depths_nm).max(axis=1)
        shares.extend(scale**2)
    assert stats.kstest(shares, "uniform").pvalue > 0.01


def test_the_largest_sectors_stay_far_from_the_corner_limit():
    scenarios = generate(Task(min_area_nm2=3375), Stream.TRAINING, 0, np.arange(3000))
    assert scenarios.corners.max() < MAX_CORNERS / 2


@pytest.mark.parametrize(
    ("task", "field"),
    [
        ({"min_area_nm2": 3700}, "min_area_nm2"),
        ({"circle_area_nm2": 1000}, "min_area_nm2"),
        ({"min_area_nm2": 100, "start_clearance_nm": 10}, "start_clearance_nm"),
        ({"circle_area_nm2": 50_000, "density_per_nm2": 0.05}, "density_per_nm2"),
        ({"min_speed_mps": 240, "max_speed_mps": 230}, "min_speed_mps"),
        ({"min_speed_mps": 240}, "min_speed_mps"),
        ({"min_speed_mps": 110}, "min_speed_mps"),
        ({"flight_level": 100}, "min_speed_mps"),
        ({"flight_level": 370}, "flight_level"),
        ({"episode_steps": 500}, "goal_distance_nm"),
    ],
)
def test_a_task_that_cannot_be_drawn_or_flown_is_refused(task, field):
    with pytest.raises(SpecError) as refusal:
        parse_spec({"task": task})
    assert [problem.field for problem in refusal.value.problems] == [f"task.{field}"]


def test_a_task_beyond_the_twin_is_refused_only_with_the_twin():
    task = {"flight_level": 200, "min_speed_mps": 150}
    assert parse_spec({"task": task}).task.flight_level == 200
    with pytest.raises(SpecError, match=r"task\.flight_level: the twin"):
        parse_spec({"task": task, "high_fidelity": "twin"})
