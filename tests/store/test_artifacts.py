from urllib.parse import parse_qs

import pytest
from moto.server import DomainDispatcherApplication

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


def test_nothing_outside_a_buckets_prefix_is_asked_for(monkeypatch):
    serve, places = DomainDispatcherApplication.__call__, []

    def noting(application, request, respond):
        prefix = parse_qs(request["QUERY_STRING"]).get("prefix", [""])[0]
        places.append(f"s3:/{request['PATH_INFO'].rstrip('/')}/{prefix}")
        return serve(application, request, respond)

    with s3_bucket(monkeypatch) as url:
        monkeypatch.setattr(DomainDispatcherApplication, "__call__", noting)
        test_files_are_written_listed_and_removed(Artifacts(url))
        assert places
        assert [place for place in places if not place.startswith(f"{url}/")] == []

        with pytest.raises(ArtifactsError, match="bucket does not exist"):
            Artifacts("s3://mistyped/mifi").write("study/file", b"")


def test_a_url_that_fsspec_does_not_know_is_named():
    with pytest.raises(ArtifactsError, match=r"artifacts at s4://bucket.*not known"):
        Artifacts("s4://bucket").write("file", b"")
