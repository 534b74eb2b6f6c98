"""One flipped bit in a stored file, or in an archive, never passes for the file."""

import io
import zipfile
from pathlib import Path

import pytest

from mifi.spec import SpecError
from mifi_backend.store.tables import Job, Run
from tests.api.support import ok
from tests.exchange.labs import contents, import_path
from tests.support.jobs import rows


def flip_a_bit(path, at=-1):
    data = bytearray(Path(path).read_bytes())
    data[at] ^= 1
    Path(path).write_bytes(data)


def stored(bench, path):
    return Path(bench.store.settings.artifacts_url, path)


def test_damaged_weights_are_neither_flown_nor_archived(bench, api):
    study_id = bench.finished_study()
    (run,) = rows(bench.store, Run, study_id=study_id)
    flip_a_bit(stored(bench, run.weights_path))
    replay = ok(api.post(f"/studies/{study_id}/replays", json={"run_id": run.id}))
    bench.work_once()
    cause = f"{run.weights_path} is damaged"
    assert cause in ok(api.get(f"/replays/{replay['id']}"))["error"]
    assert cause in ok(api.get(f"/studies/{study_id}/archive.zip"), 409)["detail"]


def test_a_damaged_replay_is_flown_again(bench, api, study_id):
    asked = {"baseline": "straight", "scenario": 5, "simulator": "lofi"}
    replay_id = ok(api.post(f"/studies/{study_id}/replays", json=asked))["id"]
    bench.work()
    sound = ok(api.get(f"/replays/{replay_id}/flight"))
    flip_a_bit(stored(bench, rows(bench.store, Job, id=replay_id)[0].result_path))
    assert "being flown again" in ok(api.get(f"/replays/{replay_id}/flight"), 409)["detail"]
    bench.work()
    assert ok(api.get(f"/replays/{replay_id}/flight")) == sound


@pytest.mark.parametrize("member", ["files/0.safetensors", "tables/run.jsonl"])
def test_an_unpacked_archive_is_checked_too(api, study_id, sqlite_store, tmp_path, member):
    with zipfile.ZipFile(io.BytesIO(api.get(f"/studies/{study_id}/archive.zip").content)) as packed:
        packed.extractall(folder := tmp_path / "unpacked")
    before_a_digit = (folder / member).read_bytes().find(b'],"metrics')
    flip_a_bit(folder / member, at=max(before_a_digit, 0) - 1)
    with pytest.raises(SpecError, match=f"{member} fails its checksum"):
        import_path(sqlite_store, folder)
    assert contents(sqlite_store) == {}
