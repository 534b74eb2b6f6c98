"""The Python client against a real server, whose workers the tests play."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mifi.analysis.tables import to_csv
from mifi_backend.server import running
from mifi_client import ApiError, Client, StudyError, UnreachableError
from mifi_client.tables import flat, read_table
from tests.api.support import ONE_RUN, SMALL
from tests.formats.log_files import monitor_log, write
from tests.support.generated import Feed, episodes_of, generate_study
from tests.support.servers import TOKEN, free_port, local_settings, wait_for


@pytest.fixture
def lab(sqlite_store, monkeypatch):
    monkeypatch.setattr("mifi_client.resource.POLL_SECONDS", 0.02)
    with running(sqlite_store.settings) as url, Client(url, TOKEN) as client:
        yield client


def test_presets_mappings_and_files_launch_with_changes_laid_over_them(lab, tmp_path):
    (file := tmp_path / "study.yaml").write_text(
        "name: Fichier é\ntotal_steps: 3e4\nhyperparameters: {SAC: {batch_size: 32}}"
    )
    mapping = {"name": "Mapping 🛩", "hyperparameters": {"SAC": {"batch_size": 32}}}
    changes = {"seeds": np.arange(2), "lofi_percent": range(0, 51, 50)}
    changes["hyperparameters"] = {"SAC": {"tau": np.float64(0.02)}}
    for source in (mapping, file, str(file), "demo"):
        spec = lab.launch(source, **changes).status().spec
        assert (spec["seeds"], spec["lofi_percent"]) == ([0, 1], [0, 50])
        assert spec["hyperparameters"]["SAC"]["tau"] == 0.02
        assert source == "demo" or spec["hyperparameters"]["SAC"]["batch_size"] == 32
    assert [each.name for each in lab.studies()] == ["Demo", *["Fichier é"] * 2, "Mapping 🛩"]
    assert lab.study(2).status().spec["total_steps"] == 30_000


def test_what_follows_from_a_files_budget_follows_a_change_of_it(lab, tmp_path):
    (file := tmp_path / "study.yaml").write_text("{preset: fast, total_steps: 3e4}")
    spec = lab.preview(file, total_steps=90_000)["spec"]
    assert spec["hyperparameters"]["SAC"]["buffer_size"] == 30_000
    assert spec == lab.preview("fast", total_steps=90_000)["spec"]


def test_a_refusal_names_each_field_and_queues_nothing(lab):
    with pytest.raises(ApiError, match="listed more than once") as refusal:
        lab.launch("demo", seeds=[1, 1], lofi_percent=[120])
    assert refusal.value.status == 422
    fields = {problem.field.partition(".")[0] for problem in refusal.value.problems}
    assert fields == {"seeds", "lofi_percent"}
    with pytest.raises(ApiError, match="preset"):
        lab.launch("dmeo")
    with pytest.raises(FileNotFoundError):
        lab.launch("missing.yaml")
    with pytest.raises(ApiError, match="There is no study 7"):
        lab.study(7).wait()
    assert lab.studies() == []


def test_waiting_ends_with_the_study_or_says_why_not(lab, sqlite_store):
    queued = lab.launch(ONE_RUN)
    with pytest.raises(TimeoutError, match=r"still queued, 0% trained.*No worker"):
        queued.wait(timeout=0.05)
    assert queued.pause().state == "paused"
    with pytest.raises(StudyError, match="was paused"):
        queued.wait()
    assert (queued.resume().state, queued.cancel().state) == ("queued", "cancelled")
    with pytest.raises(StudyError, match="was cancelled"):
        queued.wait()
    queued.delete()
    assert lab.studies() == []

    feed = Feed(sqlite_store, SMALL | {"seeds": [1]})
    feed.finish(["PPO"])
    feed.fail("SAC", "The loss became NaN.")
    with pytest.raises(StudyError, match="failed: The loss became NaN"):
        lab.study(feed.study_id).wait()
    assert lab.study(feed.study_id).retry().state in ("queued", "running")


def test_waiting_outlasts_a_restart_of_the_server(sqlite_store):
    feed, port = Feed(sqlite_store, ONE_RUN), free_port()
    with Client(f"http://127.0.0.1:{port}", TOKEN) as lab, ThreadPoolExecutor() as pool:
        study = lab.study(feed.study_id)
        with pytest.raises(UnreachableError, match=str(port)):
            study.wait(timeout=0)
        with socket.create_server(("127.0.0.1", port)) as dying:
            waiting = pool.submit(study.wait, 180)
            dying.accept()[0].close()
        with running(sqlite_store.settings, port=port):
            assert not waiting.done()
            feed.finish()
            wait_for(waiting.done, "the wait to end")
        assert waiting.result() is study


def test_events_outlast_a_restart_of_the_server_but_not_its_end(sqlite_store, monkeypatch):
    monkeypatch.setattr("mifi_client.outages.RETRY_SECONDS", 0.02)
    settings, port = sqlite_store.settings, free_port()
    kept, gone = (Feed(sqlite_store, ONE_RUN) for _ in range(2))

    def until(name, events):
        return next(event.data for event in events if event.name == name)

    with Client(f"http://127.0.0.1:{port}", TOKEN) as lab:
        with pytest.raises(UnreachableError, match=r"^No answer"):
            next(lab.events())
        own, other = (lab.study(feed.study_id).events() for feed in (kept, gone))
        everything = lab.events()
        with running(settings, port=port):
            assert until("study", own)["study"]["state"] != "finished"
            until("study", other), until("workers", everything)
        kept.finish()
        with running(settings, port=port):
            lab.study(gone.study_id).delete()
            assert until("study", own)["study"]["state"] == "finished"
            assert until("deleted", everything) == until("deleted", other) == {"id": gone.study_id}
            assert list(other) == []
        monkeypatch.setattr("mifi_client.outages.OUTAGE_SECONDS", 0.1)
        with pytest.raises(UnreachableError, match=rf"{port}.*did not come back within 0.1 s"):
            list(own)


def test_tables_hold_what_was_stored(lab, sqlite_store):
    feed = Feed(sqlite_store, SMALL)
    study = lab.study(feed.study_id)
    assert study.episodes().empty
    feed.finish()

    episodes, runs, results = study.episodes(), study.runs(), study.results()
    stored = [episodes_of(feed.spec, run)[0] for run in feed.spec.runs()]
    assert episodes["reward"].tolist() == np.concatenate(stored).tolist()
    cell = ["algorithm", "lofi_percent"]
    results = results.set_index(cell).sort_index()
    rewards = runs.groupby(cell)["eval_reward"]
    np.testing.assert_allclose(results["eval_reward_mean"], rewards.mean())
    np.testing.assert_allclose(results["eval_reward_std"], rewards.std())
    assert results["transfer_penalty_mean"].notna().tolist() == [False, True, False] * 2
    assert "transfer_penalty" not in results
    scenarios = study.evaluations().groupby("run_id")["reward"]
    np.testing.assert_allclose(scenarios.mean(), runs["eval_reward"], rtol=1e-6)
    validation = study.validation()
    assert validation.groupby(cell).size().tolist() == [3 * 10] * 6
    reaching = validation[validation["reward"] >= -9].groupby(cell)["seed"].nunique()
    reached = study.to_threshold(-9).set_index(cell)["reached"]
    assert reached[reached > 0].to_dict() == reaching.to_dict() != {}
    best = study.statistics()["headline"]
    assert (best["algorithm"], best["lofi_percent"]) == results["eval_reward_mean"].idxmax()
    ranking = study.ranking(margin_percent=100, hifi_step_seconds=2).set_index(cell)
    assert ranking["hifi_steps"].sort_index().equals(results["hifi_steps"])
    assert ranking["train_seconds"]["SAC", 0] == 2 * results["hifi_steps"]["SAC", 0]
    assert study.cheapest(margin_reward=1000)["cell"]["lofi_percent"] == 100
    with pytest.raises(ApiError, match="margin_percent"):
        study.cheapest(margin_percent=-1)
    with pytest.raises(TypeError, match="margin is none of"):
        study.cheapest(margin=5)
    assert study.add_seeds(77).status().spec["seeds"][-1] == 77


def test_the_token_is_sent_and_never_to_a_proxy(sqlite_store, tmp_path, monkeypatch):
    token = "the-right-token-for-this"
    study_id = generate_study(sqlite_store, ONE_RUN, progress=0)
    for name in ("MIFI_TOKEN", "NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    with running(local_settings(tmp_path, token=token)) as url:
        for wrong in (None, "wrong"):
            with Client(url, wrong) as lab, pytest.raises(ApiError, match="MIFI_TOKEN") as refusal:
                lab.studies()
            assert refusal.value.status == 401
        with Client(f"{url}/", token) as lab:
            assert [each.id for each in lab.studies()] == [study_id]
        monkeypatch.setenv("MIFI_TOKEN", token)
        with Client(url) as lab:
            assert lab.study(study_id).url == f"{url}/studies/{study_id}"
            assert lab.study(study_id).status().state == "running"


def headers_sent(listener, url):
    """What a client without a token says to a server that is not a lab."""
    with Client(url) as stranger, ThreadPoolExecutor() as pool:
        asking = pool.submit(stranger.studies)
        with listener.accept()[0] as connection:
            sent = connection.recv(65_536).decode()
        assert isinstance(asking.exception(), UnreachableError)
    assert sent.startswith("GET /api/studies")
    return sent.lower()


def test_the_homes_token_is_found_and_goes_only_to_the_homes_own_server(
    sqlite_store, tmp_path, monkeypatch
):
    settings, port = local_settings(tmp_path, token=None), free_port()
    monkeypatch.delenv("MIFI_TOKEN", raising=False)
    monkeypatch.setenv("MIFI_HOME", str(settings.home))
    with Client(f"http://localhost:{port}") as made_early, running(settings, port=port) as url:
        with Client(url) as lab:
            assert lab.studies() == made_early.studies() == []
        with socket.create_server(("127.0.0.1", 0)) as other:
            address = f"http://127.0.0.1:{other.getsockname()[1]}"
            assert "authorization" not in headers_sent(other, address)
        with socket.create_server(("127.0.0.2", port)) as other:
            monkeypatch.setenv("no_proxy", "*")
            assert "authorization" not in headers_sent(other, f"http://127.0.0.2:{port}")
        (lock,) = (settings.home / "servers").iterdir()

    lock.touch()  # as a server that is killed leaves it
    with socket.create_server(("127.0.0.1", port)) as successor:
        assert "authorization" not in headers_sent(successor, url)


def test_it_imports_without_the_libraries_that_are_slow_to():
    code = "import sys, mifi_client; print({'numpy', 'pandas', 'mifi'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_misspelt_option_or_file_is_refused_before_any_request():
    with Client(f"http://127.0.0.1:{free_port()}") as lab:
        study = lab.study(1)
        for call, error, message in [
            (lambda: study.figure(smothing=3), TypeError, "smothing is none of .*smoothing"),
            (lambda: study.figure().save("a.pdf", colums=2), TypeError, "colums is none of"),
            (lambda: study.figure().save("a.jpg"), ValueError, "should end in one of"),
            (lambda: study.table("ranking", margin=5), TypeError, "margin is none of"),
            (lambda: study.table("episodes", seed=1), TypeError, "there are no options"),
            (lambda: study.download("../2/archive.zip"), ValueError, "none of a study's files"),
            (lambda: study.download("table.tex", "no/such/"), FileNotFoundError, "no folder no"),
            (lab.import_study, TypeError, "at least one file"),
        ]:
            with pytest.raises(error, match=message):
                call()


def test_a_run_is_found_only_if_its_labels_fit_exactly_one(lab, sqlite_store):
    study = lab.launch(SMALL)
    run = study.run(algorithm="SAC", lofi_percent=50, seed=np.int64(2)).details()
    assert (run["algorithm"], run["lofi_percent"], run["seed"]) == ("SAC", 50, 2)
    for labels, count in [({"seed": 2}, 6), ({"seed": 9}, 0)]:
        with pytest.raises(LookupError, match=f"has {count} runs"):
            study.run(**labels)
    with pytest.raises(TypeError, match="split is no field"):
        study.run(split=50)


def test_a_download_that_fails_or_breaks_off_leaves_the_earlier_file(lab, tmp_path):
    (folder := tmp_path / "saved").mkdir()
    (earlier := folder / "model.zip").write_text("earlier")
    with pytest.raises(ApiError):
        lab.launch(ONE_RUN).run().save_model(earlier)

    def save_from_a_server_that_sends(length, name):
        head = f"HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n"
        head += f'Content-Disposition: attachment; filename="{name}"\r\n\r\n'
        with (
            socket.create_server(("127.0.0.1", 0)) as listener,
            ThreadPoolExecutor() as pool,
            Client(f"http://127.0.0.1:{listener.getsockname()[1]}", TOKEN) as other,
        ):
            saving = pool.submit(other.save_model, 1, folder)
            with listener.accept()[0] as connection:
                connection.recv(65_536)
                connection.sendall(f"{head}half".encode())
            return saving.result()

    with pytest.raises(UnreachableError):
        save_from_a_server_that_sends(8, "model.zip")
    assert {file.name: file.read_text() for file in folder.iterdir()} == {"model.zip": "earlier"}
    assert save_from_a_server_that_sends(4, "../outside.zip") == folder / "outside.zip"


def test_files_of_one_name_are_told_apart_and_a_link_is_not_followed(lab, tmp_path):
    logs = [
        write(tmp_path / f"logs/seed_{seed}/monitor.csv", monitor_log([(-seed, 10, 1)]))
        for seed in (1, 2)
    ]
    private = write(tmp_path / "private/monitor.csv", monitor_log([(-3, 10, 1)]))
    (tmp_path / "logs/seed_3").mkdir()
    (tmp_path / "logs/seed_3/monitor.csv").symlink_to(private)
    for sent in (logs, [tmp_path / "logs"]):
        study = lab.import_study(*sent, algorithm="SAC", name=None)
        assert study.episodes()[["seed", "reward"]].to_numpy().tolist() == [[1, -1], [2, -2]]
        assert study.status().name == "logs"
        study.delete()


@pytest.mark.parametrize("names", [["-lidar", "+noise"], ["1e-3", "064"], ["true", "false"]])
def test_every_table_has_a_variants_name_as_it_was_given(lab, sqlite_store, names):
    variants = {name: {"keep_buffer": False} for name in names}
    spec = ONE_RUN | {"total_steps": 150 * 12, "eval_episodes": 2, "variants": variants}
    study = lab.study(generate_study(sqlite_store, spec))
    assert set(study.table("variants")["variant"]) == set(names)
    assert set(study.table("table")["variant"]) == set(study.results()["variant"])


def test_a_csv_files_guard_against_formulas_is_no_part_of_a_name():
    table = read_table(
        [to_csv(["=sun", "n"], [["-a", -1.5], [None, 2], ["'b", 3]]).encode()], False
    )
    assert table.fillna("").to_dict("list") == {"=sun": ["-a", "", "'b"], "n": [-1.5, 2, 3]}


def test_a_column_comes_from_one_field_whatever_each_row_lacks():
    cells = [
        {"recovery": None, "metrics": {"fuel": None}, "recovery_episodes": {"mean": 1}},
        {"recovery": {"episodes": {"mean": 2}}, "metrics": {"fuel": {"mean": 3}}},
    ]
    cells[1]["recovery_episodes"] = {"mean": 4}
    columns = flat(cells).fillna(0).to_dict("list")
    assert columns == {"recovery_episodes_mean": [0, 2], "metrics_fuel_mean": [0, 3]}
