"""Live updates."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice, pairwise

from mifi_backend.features.live import feed as feed_module
from mifi_backend.features.live import sharing
from mifi_backend.queue.control import delete_study
from mifi_backend.server import running
from mifi_backend.store.episodes import rewind, write_rounds
from mifi_backend.store.studies import lock_study, runs_of
from tests.api.support import ONE_RUN, listening, ok, rows_of, serving, worker_online
from tests.support.generated import Feed
from tests.support.servers import http_client


def with_episodes(count):
    return lambda event: event["study"]["progress"]["episodes"] == count


def test_events_say_what_changed_and_a_reconnect_misses_nothing(api, shared_store):
    feed = Feed(shared_store, ONE_RUN)
    path = f"/studies/{feed.study_id}"
    with listening(api, f"{path}/events") as stream:
        assert next(iter(stream))[0] == "ping"
        assert stream.next("study")["study"] == ok(api.get(path))
        feed.advance(2)
        assert stream.next("study", with_episodes(12))["changed"] == ["episodes"]
        feed.advance(68)  # the window after the switch fills
        assert stream.next("study", with_episodes(420))["changed"] == ["episodes", "results"]

    feed.finish()
    with listening(api, f"{path}/events") as stream:
        event = stream.next("study", lambda event: event["study"]["state"] == "finished")
        assert event["changed"] == ["episodes", "results", "runs"]
        assert event["study"] == ok(api.get(path))
        api.delete(path)
        assert [e for e in stream if e[0] != "ping"] == [("deleted", {"id": feed.study_id})]


def test_a_pure_hifi_run_that_catches_up_changes_the_results(api, shared_store):
    feed = Feed(shared_store, ONE_RUN | {"lofi_percent": [0, 50]})

    def advance(index):
        with shared_store.write() as session:
            lock_study(session, feed.study_id)
            run = runs_of(session, feed.study_id)[index]
            write_rounds(session, feed.spec, {run.id: run}, list(feed.reports(run, 70)))

    advance(1)
    with listening(api, f"/studies/{feed.study_id}/events") as stream:
        stream.next("study", with_episodes(420))
        advance(0)  # which gives the other its paired penalty
        assert stream.next("study", with_episodes(840))["changed"] == ["episodes", "results"]


def test_a_stream_begins_with_the_present_however_old_the_last_poll_is(sqlite_store, monkeypatch):
    monkeypatch.setattr(feed_module, "POLL_SECONDS", 3600)
    with serving(sqlite_store.settings) as client, listening(client, "/api/events") as earlier:
        earlier.next("workers")
        study_id = Feed(sqlite_store, ONE_RUN).study_id
        with listening(client, "/api/events") as stream:
            assert [name for name, _ in islice(stream, 3)] == ["ping", "study", "workers"]

        take = feed_module.take_snapshot

        def too_late(connection, before):
            delete_study(sqlite_store, study_id)
            return take(connection, before)

        monkeypatch.setattr(feed_module, "take_snapshot", too_late)
        with listening(client, f"/api/studies/{study_id}/events") as stream:
            assert list(stream) == [("ping", {}), ("deleted", {"id": study_id})]


def test_episodes_that_are_discarded_and_written_again_count_as_a_change(api, shared_store):
    feed = Feed(shared_store, ONE_RUN)
    feed.advance(5)
    with listening(api, f"/studies/{feed.study_id}/events") as stream:
        stream.next("study", with_episodes(30))
        with shared_store.write() as session:
            study = lock_study(session, feed.study_id)
            (run,) = runs_of(session, study.id)
            study.rewinds += rewind(session, feed.spec, {run.id: run}, {run.id: 12})
            write_rounds(session, feed.spec, {run.id: run}, list(feed.reports(run, 3)))
        assert "episodes" in stream.next("study", with_episodes(30))["changed"]


def test_one_stream_follows_every_study_and_the_workers(api, shared_store):
    with listening(api, "/events") as stream:
        assert stream.next("workers") == []
        study_id = ok(api.post("/studies", json=ONE_RUN), 201)["id"]

        def waiting(is_waiting):
            return lambda event: (
                (event["study"]["id"], event["study"]["waiting_for_worker"])
                == (study_id, is_waiting)
            )

        def refetched(event):
            revision = {"revision": event["study"]["revision"]}
            return ok(api.get(f"/studies/{study_id}", params=revision))["waiting_for_worker"]

        assert refetched(stream.next("study", waiting(True)))
        with worker_online(shared_store):  # a change that no revision marks
            assert not refetched(stream.next("study", waiting(False)))
            assert [worker["id"] for worker in stream.next("workers")] == ["lab-1"]
        stream.next("study", waiting(True))


def test_fifty_pages_hear_of_an_episode_from_one_poller(api, shared_store, monkeypatch):
    feed = Feed(shared_store, ONE_RUN)
    path = f"/studies/{feed.study_id}"
    polls, take = [], feed_module.take_snapshot

    def counted(connection, before):
        polls.append((before, after := take(connection, before)))
        return after

    with ExitStack() as pages:
        streams = [pages.enter_context(listening(api, f"{path}/events")) for _ in range(50)]
        for stream in streams:
            stream.next("study")
        monkeypatch.setattr(feed_module, "take_snapshot", counted)
        for rounds in (1, 2):
            feed.advance(1)
            events = [stream.next("study", with_episodes(6 * rounds)) for stream in streams]
        assert len(polls) >= 2
        assert all(later[0] is earlier[1] for earlier, later in pairwise(polls))

        def refetch(event):
            revision = {"revision": event["study"]["revision"]}
            return api.get(path).status_code, api.get(
                f"{path}/figures/curves", params=revision
            ).text

        with ThreadPoolExecutor(50) as pool:
            ((status, figure),) = set(pool.map(refetch, events))
        assert (status, figure) == (200, api.get(f"{path}/figures/curves").text)


def test_pages_woken_together_share_a_response_but_never_an_older_one(sqlite_store, monkeypatch):
    monkeypatch.setattr(feed_module, "POLL_SECONDS", 3600)
    feed = Feed(sqlite_store, ONE_RUN)
    path = f"/api/studies/{feed.study_id}"

    with serving(sqlite_store.settings) as client:

        def episodes(**params):
            return ok(client.get(f"{path}/runs", params=params))[0]["episodes"]

        first = feed.advance(1)
        assert episodes(revision=first) == 6
        second = feed.advance(1)
        assert episodes(revision=first) == 12, "with no page open, nothing is kept"

        with listening(client, f"{path}/events") as stream:
            stream.next("study")
            assert episodes(revision=second) == 12
            third = feed.advance(1)
            assert episodes(revision=second) == episodes(revision=first) == 12
            assert episodes() == episodes(revision=third) == episodes(revision="²") == 18
            ok(client.get(f"{path}/runs?revision={third}", headers={"Origin": "null"}), 403)
            exports = [client.get(f"{path}/episodes.csv?revision={third}") for _ in range(2)]
            assert [len(rows_of(export)) for export in exports] == [18, 18]


def test_a_page_that_lags_gets_an_earlier_polls_response_and_no_other_page_does(
    sqlite_store, monkeypatch
):
    monkeypatch.setattr(sharing, "POLLS_KEPT", 10**6)
    feed = Feed(sqlite_store, ONE_RUN)
    path = f"/api/studies/{feed.study_id}"
    with serving(sqlite_store.settings) as client, listening(client, f"{path}/events") as stream:

        def study(revision):
            return ok(client.get(path, params={"revision": revision}))

        first = feed.advance(1)
        stream.next("study", with_episodes(6))
        assert study(first)["progress"]["episodes"] == 6
        second = feed.advance(1)
        stream.next("study", with_episodes(12))
        assert [study(each)["progress"]["episodes"] for each in (first, second)] == [6, 12]

        with worker_online(sqlite_store):  # a change that no revision marks
            stream.next("study", lambda event: not event["study"]["waiting_for_worker"])
            assert not study(second)["waiting_for_worker"]


def test_an_open_stream_ends_cleanly_when_the_server_stops(sqlite_store):
    with http_client() as client, ExitStack() as page:
        with running(sqlite_store.settings) as url:
            stream = page.enter_context(listening(client, f"{url}/api/events"))
            stream.next("workers")
        # One that had to be cut off would raise here, for want of its last chunk.
        assert {name for name, _ in stream} <= {"ping"}
