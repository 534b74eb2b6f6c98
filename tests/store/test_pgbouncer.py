"""Postgres behind PgBouncer, which may give each transaction another connection."""

import os
import subprocess
from contextlib import closing, suppress

import psycopg
import pytest

from mifi_backend.queue.control import delete_study
from mifi_backend.store import Store
from mifi_backend.store.migrate import migrate
from tests.api.support import SMALL
from tests.exchange.labs import contents, summary_of
from tests.support.generated import generate_study
from tests.support.servers import PASSWORD, free_port, local_settings, require, wait_for

CONFIGURATION = """
[databases]
* = host=127.0.0.1 port={server_port} user=mifi password={password}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
; As if another client had taken the connection after each transaction.
server_reset_query_always = 1
"""


@pytest.fixture
def pooled_url(postgres, tmp_path):
    direct_url, port = postgres.new_database(), free_port()
    url = direct_url.replace(f":{postgres.port}/", f":{port}/")
    path = tmp_path / "pgbouncer.ini"
    path.write_text(CONFIGURATION.format(server_port=postgres.port, password=PASSWORD, port=port))
    as_user = ["--user", "nobody"] if os.geteuid() == 0 else []

    def answers():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True

    command = [require("pgbouncer", "pgbouncer", "/usr/sbin"), "--quiet", *as_user, path]
    with subprocess.Popen(command) as process:
        try:
            wait_for(answers, "PgBouncer")
            yield url
        finally:
            process.kill()
    postgres.drop_database(direct_url)


def test_studies_are_written_read_and_deleted_in_transaction_mode(pooled_url, tmp_path):
    with closing(Store(local_settings(tmp_path, database_url=pooled_url))) as store:
        migrate(store)
        for _ in range(2):
            study_id = generate_study(store, SMALL)
            cells = summary_of(store, study_id)["cells"]
            assert [cell["eval_reward"]["n"] for cell in cells] == [3] * 6
            delete_study(store, study_id)
        assert "episode" not in contents(store)
