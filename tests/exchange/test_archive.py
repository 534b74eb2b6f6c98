import base64
import csv
import io
import json
import pickle
import shutil
import zipfile
from contextlib import closing

import pytest
from sqlmodel import SQLModel, text

from mifi.core.scenario_sets import ScenarioSet, WrittenScenario
from mifi.spec import SpecError, parse_spec
from mifi_backend.energy_factors import EnergyFactors
from mifi_backend.features.exchange import archive, to_archive
from mifi_backend.features.replays.jobs import request_replay
from mifi_backend.features.replays.request import ReplayRequest
from mifi_backend.queue import control
from mifi_backend.store import Store, scenarios, tables
from mifi_backend.store.energy_tables import EnergyShare, EnergyUse
from mifi_backend.store.errors import ConflictError
from mifi_backend.store.flight_tables import Piece, StressPoint
from mifi_backend.store.migrate import migrate
from mifi_backend.store.policy_tables import EarlierResult, InitialWeights
from mifi_backend.store.tables import Job, JobKind, Queue, Run, State, Study
from mifi_backend.store.trials import Trial
from tests.api.support import ONE_RUN
from tests.exchange.labs import contents, export, import_path, save_archive, summary_of
from tests.exchange.write_released import RELEASED, STORES
from tests.formats.log_files import write_experiments, zip_of
from tests.store.write_released import as_recorded
from tests.support.generated import Feed, generate_study
from tests.support.jobs import rows
from tests.support.servers import local_settings

TINY = ONE_RUN | {"total_steps": 150 * 24}


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """A released store with real weights, and rows in each table that came after it."""
    folder = tmp_path_factory.mktemp("origin")
    shutil.unpack_archive(STORES / "0.1.0.zip", (settings := local_settings(folder)).home)
    with closing(Store(settings)) as store:
        migrate(store)
        import_path(store, write_experiments(folder / "logs", ["SAC"], [0, 50], [1], 20))
        search_id = control.launch_study(store, parse_spec({"preset": "search"}))
        control.cancel_study(store, search_id)
        given = ScenarioSet.of("routes", [WrittenScenario("json", {"goal": 3})])
        on_a_set = {"task": {"name": "courier"}, "high_fidelity": "road", "eval_scenarios": given}
        control.cancel_study(store, control.launch_study(store, parse_spec(on_a_set)))
        warm = rows(store, Study, id=1)[0].spec | {"algorithms": "SAC", "init_from": 4}
        control.cancel_study(store, control.launch_study(store, parse_spec(warm)))
        flown = scenarios.pack({"reward": [-1.5], "intrusion_steps": [1], "mean_drift_rad": [0.25]})
        with store.write() as session:
            session.add(Trial(study_id=search_id, number=0, hyperparameters={"gamma": 0.9}))
            gap = {"lofi_reward": -1, "hifi_reward": -3, "gap": -2, "fingerprint": "reusable"}
            session.add(tables.FidelityGap(run_id=2, **gap))
            own = {"reward": -4, "metrics": {"losses": 0.5}, "episodes": 2, "played_steps": 40}
            session.add(tables.Validation(run_id=2, step=80, hifi_steps=40, seconds=0.5, **own))
            ended = session.get_one(Run, 2).model_dump() | {"usage": [], "derived": {}}
            session.add(EarlierResult(run_id=2, scenarios=flown, **ended))
            used = {"trains": True, "device": "CPU", "threads": 1, "wall_seconds_before": 0}
            used |= {"core_seconds": 3, "rapl_joules": 40, **EnergyFactors().model_dump()}
            session.add(EnergyUse(study_id=1, attempt="first", **used))
            session.add(EnergyShare(run_id=2, attempt="first", share=0.5))
            stress = Job(study_id=1, kind=JobKind.STRESS, queue=Queue.SHORT, request={"run_id": 2})
            stress.weights_path = session.get_one(Run, 2).weights_path
            stress.state = State.CANCELLED
            session.add(stress)
            session.flush()
            session.add(StressPoint(job_id=stress.id, condition="calm", scenarios=flown))
            session.add(Piece(job_id=stress.id, part="wind", first_scenario=0, scenarios=flown))
        yield store


def everything(store, study_id):
    """Every archived row, with ids as ranks and files as their content."""
    with store.engine.connect() as connection:
        found = archive.read_head(connection, study_id)
    run_ids, job_ids = ([row["id"] for row in found[model]] for model in (Run, Job))
    for model in archive.OF_RUNS:
        held = [row.model_dump() for id_ in run_ids for row in rows(store, model, run_id=id_)]
        key = archive.table_of(model).primary_key.columns.keys()
        found[model] = sorted(held, key=lambda row, key=key: [row[name] for name in key])
    for row, column in archive.path_cells(found):
        row[column] = store.artifacts.read(row[column])
    if found[Study][0]["spec"]["kind"] != "imported":
        del found[archive.StudyOrigin]
    for row in (row for held in found.values() for row in held):
        for holder in (row, row.get("request", {})):
            for name, ids in (("run_id", run_ids), ("job_id", job_ids)):
                if holder.get(name) is not None:
                    holder[name] = ids.index(holder[name])
        for name in (
            "id",
            "study_id",
            "folder",
            "fingerprint",
            "spec",
            "init_from",
            "worker_id",
            "leased_until",
        ):
            row.pop(name, None)
    return {model: held for model, held in found.items() if held}


def test_every_table_is_archived_or_left_out_on_purpose():
    listed = [*archive.HEAD, *archive.OF_RUNS, *archive.LEFT_OUT]
    assert sorted(model.__tablename__ for model in listed) == sorted(SQLModel.metadata.tables)
    owners = {"study_id": archive.OF_STUDY, "job_id": archive.OF_JOBS, "run_id": archive.OF_RUNS}
    for owner, models in owners.items():
        for model in models:  # no other id would be given its new value
            assert [name for name in model.model_fields if name.endswith("_id")] == [owner]


def test_each_kind_goes_to_another_installation_and_back(origin, store, tmp_path, monkeypatch):
    monkeypatch.setattr(to_archive, "_LINE_BYTES", 4000)
    generate_study(store, TINY)  # so that no id stays the same
    kinds, carried = [], set()
    with closing(Store(local_settings(tmp_path / "back"))) as back:
        migrate(back)
        for study in rows(origin, Study):
            if study.state == State.PAUSED:
                continue
            path = save_archive(origin, study.id, tmp_path / "out.zip")
            there = import_path(store, path)
            again = import_path(back, save_archive(store, there.id, tmp_path / "back.zip"))
            expected = everything(origin, study.id)
            for lab, imported in ((store, there), (back, again)):
                assert not imported.duplicate
                assert summary_of(lab, imported.id) == summary_of(origin, study.id)
                assert everything(lab, imported.id) == expected
            for lab, known in ((store, there.id), (back, again.id), (origin, study.id)):
                twice = import_path(lab, path)
                assert (twice.duplicate, twice.id) == (True, known)
            kinds.append(study.spec["kind"])
            carried |= expected.keys()
    assert kinds == ["curriculum", "hierarchy", "imported", "search", "curriculum", "curriculum"]
    assert carried == {*archive.HEAD, *archive.OF_RUNS}
    assert [gap.fingerprint for gap in rows(store, tables.FidelityGap) if gap.gap == -2] == [None]
    (copy,), (original,) = rows(store, InitialWeights), rows(origin, Run, id=4)
    (source,) = rows(store, Run, id=copy.init_from)
    assert rows(store, Study, id=copy.study_id)[0].spec["init_from"] == source.id != 4
    assert source.eval_reward == original.eval_reward


def test_runs_keep_their_ids_in_a_new_installation(origin, store, tmp_path):
    study_id = import_path(store, save_archive(origin, 2, tmp_path / "any.name")).id
    assert export(store, study_id, "csv") == export(origin, 2, "csv")
    (later,) = rows(store, Run, study_id=generate_study(store, TINY))
    assert later.id == 1 + max(run.id for run in rows(origin, Run, study_id=2))


def test_an_imported_policy_can_be_replayed_and_its_study_extended(origin, sqlite_store, tmp_path):
    imported = import_path(sqlite_store, save_archive(origin, 1, tmp_path / "a.zip"), name="Copy")
    replay_id = request_replay(sqlite_store, imported.id, ReplayRequest(run_id=1))
    (replay,), (run,) = rows(sqlite_store, Job, id=replay_id), rows(origin, Run, id=1)
    assert sqlite_store.artifacts.read(replay.weights_path) == origin.artifacts.read(
        run.weights_path
    )
    control.add_seeds(sqlite_store, imported.id, [5])
    (study,) = rows(sqlite_store, Study)
    assert (study.name, study.spec["name"], study.state) == ("Copy", "Copy", State.QUEUED)
    assert sqlite_store.artifacts.read(f"{study.folder}/spec.json")


def test_a_paused_study_arrives_cancelled_and_a_running_one_is_refused(
    origin, sqlite_store, tmp_path
):
    paused = rows(origin, Study, state=State.PAUSED)[0]
    study_id = import_path(sqlite_store, save_archive(origin, paused.id, tmp_path / "a.zip")).id
    states = {row.state for model in (Study, Run, Job) for row in rows(sqlite_store, model)}
    assert states <= {State.CANCELLED, State.FINISHED}
    assert contents(sqlite_store)["episode"] == export(origin, paused.id, "csv").count(b"\n") - 1
    assert summary_of(sqlite_store, study_id)["state"] == "cancelled"

    with pytest.raises(ConflictError, match="is running"):
        to_archive.study_archive(sqlite_store, Feed(sqlite_store, TINY).study_id)


def test_a_study_that_changes_meanwhile_gives_no_whole_archive(sqlite_store):
    study_id = generate_study(sqlite_store, TINY)
    chunks = to_archive.study_archive(sqlite_store, study_id)
    control.add_seeds(sqlite_store, study_id, [9])
    with pytest.raises(ConflictError, match="changed while"):
        list(chunks)


def test_the_curves_of_a_study_that_went_back_are_made_anew(sqlite_store, tmp_path):
    """Release 0.3.0 could mix them up, and archived them as they were."""
    study_id = generate_study(sqlite_store, TINY)
    right = everything(sqlite_store, study_id)[tables.CurveTile]
    with sqlite_store.write() as session:
        session.get_one(Study, study_id).rewinds = 1
        session.exec(text("UPDATE curve_tile SET means = zeroblob(length(means))"))
    path = save_archive(sqlite_store, study_id, tmp_path / "a.zip")
    with closing(Store(local_settings(tmp_path / "other"))) as other:
        migrate(other)
        assert everything(other, import_path(other, path).id)[tables.CurveTile] == right


def setting(table, column, value):
    def change(members):
        first, *others = members[f"tables/{table}.jsonl"].splitlines()
        columns = json.loads(first)
        columns[column] = [value, *columns.get(column, next(iter(columns.values())))[1:]]
        members[f"tables/{table}.jsonl"] = b"\n".join([json.dumps(columns).encode(), *others])

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda members: members.update({archive.MANIFEST: '{"version": 3}'}), "newer version"),
        (lambda members: members.update({"tables/later.jsonl": ""}), "newer version"),
        (setting("run", "later", 1), "unknown column later; perhaps a newer version"),
        (lambda members: members.pop("files/0.safetensors"), "lacks 'files/0.safetensors'"),
        (lambda members: members.pop("tables/episode.jsonl"), "has 0 of its"),
        (lambda members: members.pop("tables/study.jsonl"), "should hold one study"),
        (setting("run", "weights_path", "../../token"), "none of its files"),
        (setting("run", "seed", 2**31), r"run\.jsonl, line 1: seed should be less than"),
        (setting("job", "state", "queued"), "state should be"),
        (setting("episode", "reward", float("nan")), "reward should be a finite number"),
        (setting("episode", "simulator", "=1+1"), "simulator String should match"),
        (setting("episode", "metrics", "AAAA"), "do not hold the metrics"),
        (setting("run_record", "metrics", ["fuel"]), "do not hold the metrics"),
        (lambda members: members.pop("tables/run_record.jsonl"), "do not hold the metrics"),
        (lambda members: members.update({archive.MANIFEST: '{"version": 1}'}), "as version 1"),
        (setting("episode", "episode", 7), "episodes are not in order"),
        (setting("energy_use", "pue", 0.5), "pue should be greater than or equal to 1"),
        (setting("energy_share", "share", -1.0), "share should be greater than or equal to 0"),
        (setting("transfer", "run_id", 99), "refers to 99"),
        (setting("study", "spec", {"kind": "curriculum", "seeds": []}), "not a sound archive"),
        (setting("evaluation", "scenarios", base64.b64encode(pickle.dumps([])).decode()), "pickle"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unsound_archive_stores_nothing(change, message, origin, sqlite_store, tmp_path):
    with zipfile.ZipFile(io.BytesIO(export(origin, 1, "archive"))) as packed:
        members = {name: packed.read(name) for name in packed.namelist()}
    del members[archive.CHECKSUMS]  # whoever makes up an archive can make up these too
    change(members)
    with pytest.raises(SpecError, match=rf"a\.zip.*{message}"):
        import_path(sqlite_store, zip_of(tmp_path / "a.zip", members, zipfile.ZIP_STORED))
    assert contents(sqlite_store) == {}


def holds(found, expected):
    """A later version may add fields."""
    if isinstance(expected, dict):
        return all(holds(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return all(holds(*pair) for pair in zip(found, expected, strict=True))
    return found == pytest.approx(expected)


def check_lengths(episodes):
    """Those of each run add up to its steps."""
    steps, totals = [], []
    for row in episodes:
        if row["episode"] == "0":
            steps, totals = [*steps, 0], [*totals, 0]
        steps[-1], totals[-1] = int(row["step"]), totals[-1] + int(row["episode_length"])
    assert steps == totals


def test_the_archives_of_every_release_open(sqlite_store, tmp_path):
    for release in RELEASED.glob("*.zip"):
        shutil.unpack_archive(release, tmp_path / "released" / release.stem)
    paths = sorted(tmp_path.glob("released/*/*.zip"))
    assert paths
    for path in paths:
        facts = json.loads(path.with_suffix(".json").read_text())
        study_id = import_path(sqlite_store, path).id
        assert holds(summary_of(sqlite_store, study_id).get("cells"), as_recorded(facts["cells"]))
        tables_ = export(sqlite_store, study_id, "csv").decode(), facts["episodes"]
        found, expected = ([row.partition(",")[2] for row in t.splitlines()] for t in tables_)
        assert [row[: len(old)] for row, old in zip(found, expected, strict=True)] == expected
        if expected[0].startswith("algorithm"):
            check_lengths(csv.DictReader(found))
