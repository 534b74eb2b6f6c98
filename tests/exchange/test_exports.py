import csv
import io
import json
import re
import subprocess
import sys
import zipfile
from contextlib import suppress
from functools import partial
from typing import get_args

import httpx
import numpy as np
import pyarrow.parquet as pq
import pytest
from sqlalchemy import event, update
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mifi.core.metrics import Metric
from mifi_backend.cli.app import Format
from mifi_backend.features.exchange import sheets, to_parquet
from mifi_backend.features.exchange.exporting import EXPORTS
from mifi_backend.features.publishing.images import ImageFormat
from mifi_backend.queue.control import delete_study
from mifi_backend.store import scenarios
from mifi_backend.store.errors import ConflictError
from mifi_backend.store.tables import Diagnostic, Evaluation, Run
from tests.api.support import ONE_RUN, rows_of, serving
from tests.exchange.labs import export, import_path, save_archive
from tests.formats.log_files import GYM_NAME, gym_log, monitor_log, rewards, write
from tests.hierarchy.test_results import fill
from tests.learning.walk import Walk
from tests.results.test_records import go_to
from tests.results.uneven import UNEVEN
from tests.support.generated import Feed, generate_study
from tests.support.jobs import rows
from tests.support.lab import environment, invoke
from tests.support.servers import free_port, wait_for

TWO_RUNS = ONE_RUN | {"seeds": [1, 2], "total_steps": 150 * 60, "eval_episodes": 3}


def table_of(store, study_id, format_):
    """From Parquet, once the CSV is seen to hold the same."""
    table = pq.read_table(io.BytesIO(export(store, study_id, format_.replace("csv", "parquet"))))
    header, *lines = csv.reader(io.StringIO(export(store, study_id, format_).decode()))
    assert header == table.column_names
    for line, row in zip(lines, table.to_pylist(), strict=True):
        for text, value in zip(line, row.values(), strict=True):
            assert text == "" if value is None else type(value)(text.removeprefix("'")) == value
    return table.to_pylist()


def scalars_of(store, study_id, folder):
    zipfile.ZipFile(io.BytesIO(export(store, study_id, "tensorboard"))).extractall(folder)
    readers = {run.name: EventAccumulator(str(run)).Reload() for run in folder.iterdir()}
    return {
        name: {tag: [(s.step, s.value) for s in run.Scalars(tag)] for tag in run.Tags()["scalars"]}
        for name, run in readers.items()
    }


def test_episodes_are_the_same_in_csv_parquet_and_tensorboard(store, tmp_path, monkeypatch):
    monkeypatch.setattr("mifi_backend.results.paging.CHUNK_EPISODES", 25)
    monkeypatch.setattr(to_parquet, "GROUP_ROWS", 50)
    study_id = generate_study(store, TWO_RUNS)
    episodes = table_of(store, study_id, "csv")
    assert [(row["seed"], row["episode"]) for row in episodes] == [
        (seed, episode) for seed in (1, 2) for episode in range(60)
    ]
    runs = scalars_of(store, study_id, tmp_path / "events")
    assert sorted(runs) == ["SAC_lofi50_seed1_base_run1", "SAC_lofi50_seed2_base_run2"]
    second = runs["SAC_lofi50_seed2_base_run2"]
    for name in ("reward", "intrusion_steps", "mean_drift_rad"):
        rounds = np.reshape([row[name] for row in episodes[60:]], (10, 6))
        steps, values = zip(*second[f"episode/{name}"], strict=True)
        assert steps == tuple(row["step"] for row in episodes[60::6])
        assert values == tuple(np.float32(rounds.mean(axis=1)))
    losses = sorted((d.step, np.float32(d.actor_loss)) for d in rows(store, Diagnostic, run_id=2))
    assert second["train/actor_loss"] == losses != []
    assert second["eval/reward"] == [(9000, np.float32(rows(store, Run, id=2)[0].eval_reward))]


def test_a_tensorboard_server_gives_the_dashboards_curve(sqlite_store, tmp_path):
    study_id = generate_study(sqlite_store, ONE_RUN | {"n_envs": 100, "total_steps": 150 * 2000})
    (run,) = scalars_of(sqlite_store, study_id, tmp_path / "events")
    with serving(sqlite_store.settings) as client:
        drawn = rows_of(client.get("/api/runs/1/figures/curves.csv?smoothing=0&width=10000"))
    by_round = np.reshape([float(row["reward"]) for row in drawn], (20, 100)).mean(axis=1)

    port = free_port()
    options = ["--logdir", tmp_path / "events", "--host", "127.0.0.1", "--port", str(port)]
    url = f"http://127.0.0.1:{port}/data/plugin/scalars/scalars"

    def whole_curve():
        with suppress(httpx.TransportError):
            answer = httpx.get(url, params={"run": run, "tag": "episode/reward"}, trust_env=False)
            return answer.is_success and answer.json()[-1][1] == 300_000 and answer.json()

    with subprocess.Popen([sys.executable, "-m", "tensorboard.main", *options]) as server:
        try:
            _, steps, means = zip(*wait_for(whole_curve, "TensorBoard"), strict=True)
        finally:
            server.terminate()
    assert steps == tuple(range(15_000, 300_001, 15_000))
    assert means == pytest.approx(by_round, rel=1e-5)


def test_evaluations_hold_the_fields_that_were_stored_and_the_baselines(sqlite_store):
    study_id = generate_study(sqlite_store, TWO_RUNS)
    first_three = {
        "reward": [-1.5, -2, -3],
        "intrusion_steps": [1, 0, 0],
        "mean_drift_rad": [0.1, 0.2, 0.3],
    }
    with sqlite_store.write() as session:
        session.get_one(Evaluation, 1).scenarios = scenarios.pack(first_three)
        session.get_one(Evaluation, 2).scenarios = scenarios.pack(
            first_three | {"losses": [2, 0, 0]}
        )
    table = table_of(sqlite_store, study_id, "evaluations-csv")
    assert [(r["run_id"], r["scenario"], r["reward"], r["losses"]) for r in table[:6:3]] == [
        (1, 0, -1.5, None),
        (2, 0, -1.5, 2),
    ]
    straight = [row for row in table if row["baseline"] == "straight"]
    assert [(row["run_id"], row["variant"], row["scenario"]) for row in straight] == [
        (None, "base", scenario) for scenario in range(3)
    ]


def test_a_hierarchy_study_exports_generations_and_scores(sqlite_store, tmp_path):
    fill(sqlite_store)
    study_id = 1
    generations = [row for row in table_of(sqlite_store, study_id, "csv") if row["run_id"] == 1]
    runs = scalars_of(sqlite_store, study_id, tmp_path / "events")
    (first,) = (run for name, run in runs.items() if name.endswith("_run1"))
    expected = [(row["generation"], np.float32(row["performance"])) for row in generations]
    assert first["generation/performance"] == expected != []
    scores = table_of(sqlite_store, study_id, "evaluations-csv")
    plain = [row["performance"] for row in scores if row["run_id"] and row["noise_offset"] is None]
    stored = [json.loads(row.scenarios) for row in rows(sqlite_store, Evaluation)]
    assert plain == [evaluation["score"]["performance"] for evaluation in stored] != []


def test_a_users_text_stays_text_and_what_is_absent_is_left_out(sqlite_store, tmp_path):
    path = write(tmp_path / "logs/monitor.csv", monitor_log([(-1.5, 20, 0.5)]))
    study_id = import_path(sqlite_store, path).id
    with sqlite_store.write() as session:
        session.exec(update(Run).values(variant='=sum(a1),"../x'))
    assert table_of(sqlite_store, study_id, "csv")[0]["variant"] == '=sum(a1),"../x'
    assert b'"\'=sum(a1),""../x"' in export(sqlite_store, study_id, "csv")
    runs = scalars_of(sqlite_store, study_id, tmp_path / "events")
    assert runs == {"sum-a1-..-x_run1": {"episode/reward": [(20, -1.5)]}}
    with pytest.raises(ConflictError, match="no evaluations"):
        export(sqlite_store, study_id, "evaluations-csv")


@pytest.fixture
def mifi(sqlite_store, tmp_path, monkeypatch):
    (folder := tmp_path / "here").mkdir()
    monkeypatch.chdir(folder)
    return partial(invoke, sqlite_store.settings)


def test_the_import_command_prints_the_summary_and_tells_the_rest(mifi, tmp_path):
    write(tmp_path / "logs" / GYM_NAME, gym_log(rewards(9))[:-20])
    write(tmp_path / "logs/model.zip", "")
    first = mifi("import", tmp_path / "logs", "--json", "--seed", 4, "--name", "Old")
    assert {"id": 1, "name": "Old"}.items() <= json.loads(first.stdout).items()
    assert f"{GYM_NAME}, line 10: dropped the last line" in first.stderr
    assert "Skipped model.zip." in first.stderr
    second = mifi("import", tmp_path / "logs", "--json")
    assert (second.exit_code, second.stdout) == (0, first.stdout)
    assert "Already imported, as study 1" in second.stderr
    for words, message in ((["--seed", -1], "seed: should be"), ([], "is no file or folder")):
        refused = mifi("import", "nowhere", *words)
        assert (refused.exit_code, message in refused.stderr) == (2, True)


def test_the_export_command_neither_overwrites_nor_leaves_half_a_file(
    mifi, sqlite_store, tmp_path, monkeypatch
):
    assert list(Format) == [*EXPORTS, "bundle", "tex", *get_args(ImageFormat)]
    study_id, here = generate_study(sqlite_store, TWO_RUNS), tmp_path / "here"
    assert mifi("export", study_id).stdout == "study-1-archive.zip\n"
    assert zipfile.is_zipfile(here / "study-1-archive.zip")
    expected = export(sqlite_store, study_id, "csv")
    assert mifi("export", study_id, "--format", "csv", "-o", "-").stdout_bytes == expected

    mine = write(here / "mine.csv", "mine")
    assert "--force" in mifi("export", study_id, "-o", mine).stderr
    with monkeypatch.context() as patched:
        patched.setattr(sheets, "to_csv", lambda *_: (here / "gone").read_text())
        assert mifi("export", study_id, "-o", mine, "--force").exit_code == 1
    assert "no study 9" in mifi("export", 9).stderr
    assert (mine.read_text(), len(list(here.iterdir()))) == ("mine", 2)
    mifi("export", study_id, "-o", mine, "--force")
    assert mine.read_bytes() == expected


def test_the_heavy_libraries_load_only_when_they_are_used():
    check = (
        "import sys, mifi_backend.features.exchange.routes, mifi.formats.event_files as events\n"
        "assert not {'pyarrow', 'pandas', 'tensorboard'} & sys.modules.keys()\n"
        "list(events.event_file(0, []))\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


def test_the_export_command_gives_no_file_a_misleading_name(mifi, sqlite_store, tmp_path):
    study_id = generate_study(sqlite_store, TWO_RUNS)
    for output, message in (("new/", "no folder new/"), ("a.xlsx", "no export is a .xlsx")):
        refused = mifi("export", study_id, "-o", output)
        assert (refused.exit_code, message in refused.stderr) == (2, True)
    assert not list((tmp_path / "here").iterdir())
    (tmp_path / "here/v1.0").mkdir()
    assert mifi("export", study_id, "-o", "v1.0").stdout == "v1.0/study-1-archive.zip\n"


def test_a_printed_summary_has_the_variants_effects_and_cautions(mifi, sqlite_store):
    name = "a task of its own, long named"
    variants = {"variants": {name: {"task": {"spawn": "inside"}}}}
    printed = mifi("status", generate_study(sqlite_store, TWO_RUNS | variants)).stdout
    assert re.search(rf"SAC \({name}\) +50 ", printed)
    assert f"SAC ({name}) against SAC:\n  Evaluation reward" in printed
    assert f"Caution: task differs between base and {name}." in printed


def test_an_archive_of_many_runs_takes_no_more_transactions(sqlite_store, tmp_path):
    def commits(seeds):
        study_id = generate_study(sqlite_store, TWO_RUNS | {"seeds": list(range(seeds))})
        path, seen = save_archive(sqlite_store, study_id, tmp_path / f"{seeds}.zip"), []
        delete_study(sqlite_store, study_id)
        event.listen(sqlite_store.engine, "commit", lambda _: seen.append(1))
        assert not import_path(sqlite_store, path).duplicate
        return len(seen)

    assert 0 < commits(2) == commits(12)


def test_a_summary_prints_whatever_the_locale(sqlite_store):
    command = [sys.executable, "-m", "mifi_backend.cli", "status"]
    command.append(str(generate_study(sqlite_store, TWO_RUNS)))
    env = environment(sqlite_store.settings) | {"PYTHONIOENCODING": "ascii"}
    assert "±".encode() in subprocess.run(command, env=env, capture_output=True, check=True).stdout


def test_a_count_keeps_the_fraction_that_a_mean_over_agents_gives_it(sqlite_store, monkeypatch):
    counts = tuple(Metric(name, form="count") for name in ("walkers_lost", "wind"))
    monkeypatch.setattr(Walk, "episode_metrics", lambda _: counts)
    walks = UNEVEN | {"seeds": [1], "lofi_percent": [0], "task": {"name": "walk", "agents": 4}}
    truth, episodes = go_to(feed := Feed(sqlite_store, walks), 1000)
    by_agent = {"reward": [[1.0, 2.0]], "walkers_lost": [[1, 0]], "wind": [[2, 2]]}
    with sqlite_store.write() as session:
        session.add(Evaluation(run_id=1, scenarios=scenarios.pack(by_agent)))

    table = table_of(sqlite_store, feed.study_id, "csv")
    lost = np.array([row["walkers_lost"] for row in table], float)
    np.testing.assert_equal(lost, truth[1].lost[: episodes[1]])
    (scenario,) = table_of(sqlite_store, feed.study_id, "evaluations-csv")
    assert scenario["walkers_lost"] == 0.5
    assert (repr(table[0]["wind"]), repr(scenario["wind"])) == ("0", "2")
    with sqlite_store.write() as session:
        session.execute(
            update(Run).values(state="finished", eval_reward=1.5, weights_path="weights")
        )
    with serving(sqlite_store.settings) as client:
        page = client.get(f"/studies/{feed.study_id}/replays?run=1").text
    assert re.findall(r'<td class="number">(.*?)</td>', page) == ["1.50", "0.50", "2"]


def test_a_count_of_one_agent_keeps_its_fraction(sqlite_store, monkeypatch):
    counts = tuple(Metric(name, form="count") for name in ("walkers_lost", "wind"))
    for method in "episode_metrics", "agent_metrics":
        monkeypatch.setattr(Walk, method, lambda _: counts)
    walks = UNEVEN | {"seeds": [1], "lofi_percent": [0], "task": {"name": "walk", "agents": 2}}
    feed = Feed(sqlite_store, walks)
    by_agent = {"reward": [[1.0, 2.0]], "walkers_lost": [[1.5, 0]], "wind": [[2, 2]]}
    with sqlite_store.write() as session:
        session.add(Evaluation(run_id=1, scenarios=scenarios.pack(by_agent)))

    first, _ = table_of(sqlite_store, feed.study_id, "flights-csv")
    assert (first["walkers_lost"], repr(first["wind"])) == (1.5, "2")


def test_a_metric_that_is_named_like_an_image_has_its_heatmap(sqlite_store, monkeypatch):
    monkeypatch.setattr(Walk, "episode_metrics", lambda _: (Metric("x.png"),))
    feed = Feed(sqlite_store, UNEVEN | {"seeds": [1], "lofi_percent": [0]})
    with serving(sqlite_store.settings) as client:
        response = client.get(f"/api/studies/{feed.study_id}/figures/x.png")
    assert "layout" in response.raise_for_status().json()
