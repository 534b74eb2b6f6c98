"""Launching and steering studies over HTTP."""

from datetime import timedelta

import pytest

from mifi.spec import PRESETS, parse_spec
from mifi_backend.store.studies import lock_study, runs_of
from mifi_backend.store.tables import Worker
from tests.api.support import ONE_RUN, SMALL, fields_of, ok, worker_online
from tests.support.generated import STEPS_PER_SECOND, Feed, generate_study


def test_a_launched_study_is_listed_with_its_runs_and_says_that_no_worker_is_there(api):
    response = api.post("/studies", json=SMALL | {"name": "Mine", "total_steps": "9.01e4"})
    study = ok(response, 201)

    assert response.headers["location"] == f"/api/studies/{study['id']}"
    assert (study["name"], study["state"], study["budget_steps"]) == ("Mine", "queued", 90_000)
    assert study["waiting_for_worker"]
    assert "mifi worker" in study["waiting_reason"]
    assert study["progress"]["runs_by_state"] == {"queued": 18}
    assert ok(api.get("/studies"))[0] == ok(api.get(f"/studies/{study['id']}")) == study
    runs = ok(api.get(f"/studies/{study['id']}/runs"))
    assert len({(run["algorithm"], run["lofi_percent"], run["seed"]) for run in runs}) == 18
    assert {run["switch_episode"] for run in runs} == {None, 300}


def test_yaml_over_a_preset_is_a_spec_whatever_the_content_type(api):
    text = "preset: demo\nalgorithms: sac\ntotal_steps: 3e6\n"
    form = {"Content-Type": "application/x-www-form-urlencoded"}  # as `curl -d` sends it
    spec = ok(api.post("/studies", content=text, headers=form), 201)["spec"]

    assert (spec["algorithms"], spec["total_steps"]) == (["SAC"], 3_000_000)
    assert spec["n_envs"] == parse_spec({"preset": "demo"}).n_envs


@pytest.mark.parametrize("path", ["/studies", "/studies/preview"])
def test_a_bad_spec_is_refused_by_field_and_queues_nothing(api, path):
    before = len(ok(api.get("/studies")))
    bad = {
        "sedes": {"sedes": [1]},
        "algorithms": {"algorithms": ["DQN"]},
        "hyperparameters.SAC.batch": {"hyperparameters": {"SAC": {"batch": 1}}},
        "lofi_percent": {"lofi_percent": [101]},
        "seeds": {"seeds": [1, 1]},
        "total_steps": {"total_steps": 300},
        "preset": {"preset": "../paper"},
    }
    for field, spec in bad.items():
        assert fields_of(api.post(path, json=spec)) == [field]
    for text in (b"", b"[1]", b"a: [", b"\xff\xfe\xfd", b"[" * 5000, b'{"\\ud800": 1}'):
        assert ok(api.post(path, content=text), 422)["detail"]
    assert len(ok(api.get("/studies"))) == before


def test_a_run_too_large_for_every_worker_is_refused(api, shared_store):
    huge = {"total_steps": 1e9, "hyperparameters": {"SAC": {"buffer_size": 5e7}}}
    with worker_online(shared_store, memory_bytes=2 * 2**30):
        for path in ("/studies", "/studies/preview"):
            assert fields_of(api.post(path, json=ONE_RUN | huge)) == ["hyperparameters.SAC"]


def test_the_preview_and_the_download_give_yaml_for_the_same_spec(api):
    values = {"preset": "demo", "name": "1e3", "lofi_percent": [33], "total_steps": 100_000}
    values |= {"n_envs": 10, "hyperparameters": {"sac": {"learning_rate": 1e-5}}}
    preview = ok(api.post("/studies/preview", json=values))

    assert (preview["budget_steps"], preview["episodes"]) == (100_500, 670)
    assert preview["splits"] == [{"lofi_percent": 33, "lofi_steps": 33_000, "hifi_steps": 67_500}]
    study = ok(api.post("/studies", content=preview["yaml"]), 201)
    assert study["spec"] == preview["spec"]
    assert study["progress"]["runs"] == preview["runs"]
    downloaded = api.get(f"/studies/{study['id']}/spec.yaml").content
    assert ok(api.post("/studies/preview", content=downloaded))["spec"] == study["spec"]


def test_presets_and_the_schema_are_served(api):
    presets = {preset["name"]: preset for preset in ok(api.get("/presets"))}
    schema = ok(api.get("/spec-schema"))

    assert list(presets) == schema["properties"]["preset"]["enum"] == list(PRESETS)
    assert presets["paper"]["spec"]["total_steps"] == 3_000_000
    assert set(schema["properties"]) == {"preset", *presets["paper"]["spec"]}


def test_pause_resume_and_cancel(api):
    path = f"/studies/{ok(api.post('/studies', json=SMALL), 201)['id']}"

    paused = ok(api.post(f"{path}/pause"))
    assert (paused["state"], paused["waiting_for_worker"]) == ("paused", False)
    assert ok(api.post(f"{path}/resume"))["state"] == "queued"
    assert "has failed" in ok(api.post(f"{path}/retry"), 409)["detail"]
    assert ok(api.post(f"{path}/cancel"))["state"] == "cancelled"
    assert "cancelled" in ok(api.post(f"{path}/resume"), 409)["detail"]


def test_a_running_study_is_pausing_until_its_jobs_have_stopped(api, shared_store):
    study_id = generate_study(shared_store, ONE_RUN, progress=0.1)
    study = ok(api.post(f"/studies/{study_id}/pause"))
    assert (study["state"], study["pausing"]) == ("running", True)


def test_a_failure_shows_its_reason_and_can_be_retried(api, shared_store):
    feed = Feed(shared_store, SMALL)
    feed.finish(["SAC"])
    feed.fail("PPO", "Out of memory.")
    path = f"/studies/{feed.study_id}"

    study = ok(api.get(path))
    assert (study["state"], study["failure"]) == ("failed", "Out of memory.")
    assert study["progress"]["fraction"] == 0.5
    errors = {(run["algorithm"], run["error"]) for run in ok(api.get(f"{path}/runs"))}
    assert errors == {("PPO", "Out of memory."), ("SAC", None)}
    assert ok(api.get(f"{path}/summary"))["partial"]
    retried = ok(api.post(f"{path}/retry"))
    assert retried["progress"]["runs_by_state"] == {"queued": 9, "finished": 9}


def test_added_seeds_reopen_a_finished_study_and_make_its_results_partial(api, shared_store):
    path = f"/studies/{generate_study(shared_store, ONE_RUN)}"
    assert not ok(api.get(f"{path}/summary"))["partial"]

    for seeds in ([1], [], [True], ["x"], [-1]):
        assert fields_of(api.post(f"{path}/seeds", json={"seeds": seeds})) == ["seeds"]
    study = ok(api.post(f"{path}/seeds", json={"seeds": [7, 8]}))
    assert (study["state"], study["spec"]["seeds"]) == ("queued", [1, 7, 8])
    assert ok(api.get(f"{path}/summary"))["partial"]


def test_progress_leaves_out_what_a_cancelled_run_will_never_train(api, shared_store):
    study_id = generate_study(shared_store, ONE_RUN | {"seeds": [1, 2]}, progress=0.5)
    run_id = ok(api.get(f"/studies/{study_id}/runs"))[0]["id"]

    assert ok(api.post(f"/runs/{run_id}/cancel"))["state"] == "cancelled"
    progress = ok(api.get(f"/studies/{study_id}"))["progress"]
    assert (progress["episodes"], progress["total_episodes"]) == (600, 900)


def test_time_left_and_the_worker_follow_the_running_job(api, shared_store):
    feed = Feed(shared_store, ONE_RUN | {"name": "Timed", "eval_episodes": 1})
    with shared_store.write() as session:
        job_id = runs_of(session, lock_study(session, feed.study_id).id)[0].job_id

    def seconds_left():
        return ok(api.get(f"/studies/{feed.study_id}"))["progress"]["seconds_left"]

    with worker_online(shared_store, job_id=job_id, steps_per_second=1234.0):
        assert seconds_left() is None
        feed.advance(25)
        assert seconds_left() == pytest.approx(0.75 * 90_000 / STEPS_PER_SECOND, abs=0.1)
        (worker,) = ok(api.get("/workers"))
        assert (worker["online"], worker["device"]) == (True, "cpu")
        assert worker["steps_per_second"] == 1234
        assert (worker["job"]["study_name"], worker["job"]["progress"]) == ("Timed", 0.25)
    assert seconds_left() is None


def test_nothing_of_a_deleted_study_is_served(api, shared_store):
    path = f"/studies/{generate_study(shared_store, ONE_RUN)}"
    run_id = ok(api.get(f"{path}/runs"))[0]["id"]
    paths = [f"{path}{rest}" for rest in ("", "/summary", "/figures/curves")]
    paths += [f"{path}/episodes.csv", f"/runs/{run_id}"]
    assert all(api.get(each).status_code == 200 for each in paths)

    assert api.delete(path).status_code == 204
    for each in (*paths, f"{path}/events"):
        assert ok(api.get(each), 404)["detail"].startswith("There is no")


@pytest.mark.parametrize("id_", [0, -1, 2**31, 10**30])
def test_an_id_that_no_row_can_have_is_not_found(api, id_):
    for path in ("studies", "runs", "replays"):
        ok(api.get(f"/{path}/{id_}"), 404)
    ok(api.post(f"/studies/{id_}/pause"), 404)


def test_a_silent_worker_is_listed_as_offline_without_its_job(api, shared_store):
    feed = Feed(shared_store, ONE_RUN)
    with worker_online(shared_store, steps_per_second=1234.0) as worker:
        with shared_store.write() as session:
            row = session.get_one(Worker, worker.id)
            row.job_id = runs_of(session, feed.study_id)[0].job_id
            row.heartbeat_at = row.online_until = worker.heartbeat_at - timedelta(minutes=10)
        (listed,) = ok(api.get("/workers"))
        assert ok(api.get(f"/studies/{feed.study_id}"))["waiting_for_worker"]

    assert (listed["online"], listed["job"], listed["steps_per_second"]) == (False, None, None)
    assert listed["heartbeat_age_seconds"] >= 600
