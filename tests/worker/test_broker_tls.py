"""Wake-ups over TLS, to a Redis whose certificate names `localhost`."""

import subprocess
from contextlib import suppress

import pytest
import redis

from mifi_backend.queue.wakeups import wake
from mifi_backend.store.tables import Queue
from tests.support.servers import PASSWORD, free_port, local_settings, require, wait_for


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its port, its self-signed certificate and a client."""
    folder, port = tmp_path_factory.mktemp("redis"), free_port()
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost"
    command = [require("openssl", "openssl"), *request.split()]
    subprocess.run([*command, "-addext", "subjectAltName=DNS:localhost"], cwd=folder, check=True)
    options = (
        f"--bind 127.0.0.1 --port 0 --tls-port {port} --requirepass {PASSWORD} "
        "--tls-cert-file cert.pem --tls-key-file key.pem --tls-auth-clients no"
    )
    certificate = folder / "cert.pem"
    client = redis.Redis("localhost", port, password=PASSWORD, ssl=True, ssl_ca_certs=certificate)

    def answers():
        with suppress(redis.ConnectionError):
            return client.ping()

    command = [require("redis-server", "redis-server"), *options.split()]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(answers, "Redis")
            yield port, certificate, client
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("host", "trusted_by", "refusal"),
    [
        ("localhost", None, "certificate verify failed"),
        ("127.0.0.1", "system", "mismatch"),
        ("127.0.0.1", "url", "mismatch"),
        ("localhost", "system", None),
        ("localhost", "url", None),
    ],
)
def test_the_password_goes_only_to_a_verified_server(
    server, tmp_path, monkeypatch, caplog, host, trusted_by, refusal
):
    port, certificate, client = server
    url = f"rediss://:{PASSWORD}@{host}:{port}/0"
    if trusted_by == "url":
        url += f"?ssl_ca_certs={certificate}"
    elif trusted_by == "system":
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    client.flushall()
    client.config_resetstat()

    wake(local_settings(tmp_path, broker_url=url), Queue.SHORT)
    if refusal:
        assert refusal in caplog.text
        assert not {"cmdstat_auth", "cmdstat_hello"} & set(client.info("commandstats"))
    assert client.llen(Queue.SHORT.value) == (0 if refusal else 1)
