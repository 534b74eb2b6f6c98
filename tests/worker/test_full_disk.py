"""`mifi up` with its home on a disk that fills up."""

from tests.api.support import ok
from tests.support.lab import running_lab
from tests.support.servers import http_client, local_settings
from tests.support.small_disk import small_disk

FULL = "is full. Free some space"


def test_a_study_that_fills_the_database_is_deleted_and_gives_its_room_back(tmp_path, monkeypatch):
    log = tmp_path / "monitor.csv"
    episodes = "".join(f"{-index / 7},150,{index}\n" for index in range(250_000))
    log.write_text(f'#{{"t_start": 0}}\nr,l,t\n{episodes}')
    (folder := tmp_path / "disk").mkdir()
    with (
        small_disk(folder, monkeypatch) as disk,
        running_lab(local_settings(folder), command="serve") as lab,
        http_client(lab.url) as client,
    ):

        def upload():
            return client.post("/api/imports", files={"file": (log.name, log.read_bytes())})

        study_id = ok(upload(), 201)["id"]
        disk.fill()
        assert client.delete(f"/api/studies/{study_id}").status_code == 204
        freed = disk.free_bytes
        assert freed > 8 * 2**20

        disk.fill(leaving=freed // 2)
        assert FULL in ok(upload(), 503)["detail"]
        assert ok(client.get("/api/health")) == {"status": "ok"}
