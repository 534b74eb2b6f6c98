"""Comparisons of two simulators, which need no study."""

from datetime import UTC, datetime, timedelta
from itertools import count

import plotly.io
import pytest

from mifi.sector.comparison import ComparisonRequest
from mifi_backend.features.simulators import jobs as comparisons
from mifi_backend.features.simulators.jobs import request_comparison
from mifi_backend.features.simulators.queries import read_comparison
from mifi_backend.queue import leases, reconciler
from mifi_backend.queue.leases import LeaseLostError, claim
from mifi_backend.store.flight_tables import Comparison
from mifi_backend.store.tables import Job, Queue, State
from tests.api.support import ok
from tests.support.jobs import join, rows

SMALL = {"scenarios": 3, "manoeuvre": "turn", "task": {"episode_steps": 10}}


def test_a_comparison_is_flown_once_and_drawn(api, bench):
    def compare(**simulators):
        return ok(api.post("/simulator-comparisons", json=SMALL | simulators))

    waiting, _ = compare(first="lofi", second="twin"), compare(first="twin", second="twin")
    figure = f"/simulator-comparisons/{waiting['id']}/figures/simulators"
    assert (waiting["state"], waiting["result"]) == ("queued", None)
    ok(api.get(figure), 409)
    bench.work()

    apart, alike = compare(first="lofi", second="twin"), compare(first="twin", second="twin")
    assert apart["id"] == waiting["id"]
    assert min(apart["result"]["heading_deg"]["mean"][1:]) > 1
    assert set(alike["result"]["position_nm"]["p95"]) == {0}
    assert len(plotly.io.from_json(api.get(figure).text).data) == 8
    header, *lines = api.get(f"{figure}.csv").text.splitlines()
    assert (header.split(",")[:2], len(lines)) == (["seconds", "position_nm_mean"], 11)
    assert header.split(",")[-2:] == ["second_east_nm", "second_north_nm"]
    north = [float(line.rpartition(",")[2]) for line in lines]
    assert north == pytest.approx(apart["result"]["example"]["second"]["y_nm"])
    ok(api.post("/simulator-comparisons", json={"task": {"flight_level": 1}}), 422)


def test_the_comparison_asked_for_longest_ago_makes_room(store, monkeypatch):
    monkeypatch.setattr(comparisons, "MAX_COMPARISONS", 2)
    ids = [request_comparison(store, ComparisonRequest(seed=seed)) for seed in (1, 2, 1, 3)]
    assert [row.id for row in rows(store, Comparison)] == [ids[0], ids[3]]
    assert len(rows(store, Job)) == 2


def test_a_dead_workers_comparison_is_taken_over_until_it_fails(store, monkeypatch):
    monkeypatch.setattr(leases, "MAX_LOST_WORKERS", 2)
    comparison_id, worker = (
        request_comparison(store, ComparisonRequest()),
        join(store, queue=Queue.SHORT),
    )
    moments = (
        datetime.now(UTC) + timedelta(seconds=n * store.settings.lease_seconds / 3) for n in count()
    )
    monkeypatch.setattr(reconciler, "now", lambda _: next(moments))

    def let_the_lease_expire():
        watching = reconciler.Reconciler(store)
        for _ in range(6):
            watching.reconcile()

    first = claim(store, worker)
    assert claim(store, worker) is None
    let_the_lease_expire()
    assert claim(store, worker).job.attempt == 2
    with pytest.raises(LeaseLostError):
        first.write(lambda locked: locked.end_attempt(State.FINISHED))
    let_the_lease_expire()
    with store.engine.connect() as connection:
        assert "2 workers in a row died" in read_comparison(connection, comparison_id).error
    assert request_comparison(store, ComparisonRequest()) == comparison_id
    assert claim(store, worker).job.attempt == 3
