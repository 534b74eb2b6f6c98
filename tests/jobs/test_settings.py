import pytest
from pydantic import ValidationError

from tests.support.servers import local_settings


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg2"])
def test_postgres_urls_are_taken_as_people_write_them(tmp_path, scheme):
    settings = local_settings(tmp_path, database_url=f"{scheme}://lab@db/mifi")
    assert settings.database_url == "postgresql+psycopg://lab@db/mifi"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"database_url": "mysql://lab:s3cret@db/mifi"}, "should be sqlite"),
        ({"database_url": "sqlite:///:memory:"}, "should be sqlite"),
        ({"database_url": "postgres://lab:my@s3cret@db/mifi"}, "percent-encode"),
        ({"broker_url": "redis://:s3cret/2@cache"}, "percent-encode"),
        ({"broker_url": "amqp://lab:s3cret@rabbit"}, "should be redis"),
        ({"checkpoint_seconds": "nan"}, "checkpoint_seconds"),
        ({"lease_seconds": 1}, "MIFI_HEARTBEAT_SECONDS"),
    ],
)
def test_bad_settings_are_refused_without_their_password(tmp_path, changes, cause):
    with pytest.raises(ValidationError, match=cause) as refusal:
        local_settings(tmp_path, **changes)
    assert "s3cret" not in str(refusal.value)


def test_secrets_are_redacted_wherever_they_appear(tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "key/+1")
    settings = local_settings(
        tmp_path,
        database_url="postgres://lab:my%40word@db/mifi",
        broker_url="redis://cache?password=other",
        token="open-sesame",
    )
    text = (
        "my@word my%40word 'other' open-sesame key/+1 sftp://me:un@known@host password=new another"
    )
    assert settings.redact(text) == "*** *** '***' *** *** sftp://me:***@host password=*** another"
    assert not any(secret in repr(settings) for secret in ("word", "other", "sesame"))


def test_a_password_that_is_the_user_name_is_blanked_only_in_urls(tmp_path):
    settings = local_settings(tmp_path, database_url="postgres://mifi:mifi@db/mifi")
    assert settings.redact("mifi up: postgres://mifi:mifi@db") == "mifi up: postgres://mifi:***@db"
