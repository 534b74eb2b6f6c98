"""Comparisons of two simulators, which need no study."""

from datetime import timedelta

import plotly.io

from mifi.sector.comparison import ComparisonRequest
from mifi_backend.jobs import comparisons
from mifi_backend.jobs.comparisons import claim_comparison, request_comparison, update_comparison
from mifi_backend.store.database import now
from mifi_backend.store.flight_tables import Comparison
from mifi_backend.store.tables import State
from tests.api.support import ok
from tests.support.jobs import rows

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
    ok(api.post("/simulator-comparisons", json={"task": {"flight_level": 1}}), 422)


def test_the_comparison_asked_for_longest_ago_makes_room(store, monkeypatch):
    monkeypatch.setattr(comparisons, "MAX_COMPARISONS", 2)
    ids = [request_comparison(store, ComparisonRequest(seed=seed)) for seed in (1, 2, 1, 3)]
    assert [row.id for row in rows(store, Comparison)] == [ids[0], ids[3]]


def test_a_dead_workers_comparison_is_taken_over_until_it_fails(store, monkeypatch):
    request_comparison(store, ComparisonRequest())
    first = claim_comparison(store)
    assert claim_comparison(store) is None
    hours = iter(range(1, 100))
    monkeypatch.setattr(comparisons, "now", lambda c: now(c) + timedelta(hours=next(hours)))
    assert [claim_comparison(store).attempt for _ in range(2)] == [2, 3]
    update_comparison(store, first, state=State.FINISHED)
    assert claim_comparison(store) is None
    assert rows(store, Comparison)[0].state == State.FAILED
    request_comparison(store, ComparisonRequest())
    assert claim_comparison(store).attempt == 1
