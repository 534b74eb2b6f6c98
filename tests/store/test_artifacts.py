import pytest

from mifi_backend.artifacts import Artifacts, ArtifactsError
from tests.support.servers import s3_bucket


@pytest.fixture(params=["path", "file", "s3"])
def artifacts(request, tmp_path, monkeypatch):
    if request.param == "s3":
        with s3_bucket(monkeypatch) as url:
            yield Artifacts(url)
    else:
        yield Artifacts(("file://" if request.param == "file" else "") + f"{tmp_path}/my [files]/")


def test_files_are_written_listed_and_removed(artifacts):
    for path in ("study/1/a", "study/1/deep/b", "study/10/c"):
        artifacts.write(path, path.encode())
    assert artifacts.read("study/1/deep/b") == b"study/1/deep/b"
    assert sorted(artifacts.names("study/1")) == ["a", "deep/b"]

    artifacts.remove_files(["study/1/a", "study/1/never"])
    with pytest.raises(FileNotFoundError):
        artifacts.read("study/1/a")
    artifacts.remove_folder("study/1")
    artifacts.remove_folder("study/1")
    assert artifacts.names("study") == ["10/c"]


def test_a_url_that_fsspec_does_not_know_is_named():
    with pytest.raises(ArtifactsError, match=r"artifacts at s4://bucket.*not known"):
        Artifacts("s4://bucket").write("file", b"")
