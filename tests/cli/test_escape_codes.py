import json
import re

from sqlalchemy import update

from mifi_backend.store.import_tables import StudyOrigin
from mifi_backend.store.tables import Job, Run, State
from tests.api.support import ONE_RUN
from tests.exchange.labs import import_path, save_archive
from tests.formats.log_files import monitor_log, write
from tests.support.generated import generate_study
from tests.support.lab import mifi
from tests.support.servers import local_settings

CODES = "\x1b]0;title\x07\x9b2J\x08"
SPELT_OUT = r"\u001b]0;title\u0007\u009b2J\u0008"


def test_codes_in_an_archive_are_shown_as_text(sqlite_store, tmp_path):
    study_id = generate_study(sqlite_store, ONE_RUN)
    with sqlite_store.write() as session:
        session.exec(update(Job).values(log=f"log {CODES}"))
        session.exec(update(Run).values(state=State.FAILED, failure=f"error {CODES}"))
    archive = save_archive(sqlite_store, study_id, tmp_path / "study.zip")
    logs = write(tmp_path / "monitor.csv", monitor_log([(-1.5, 20, 0.5)]))
    logged_id = import_path(sqlite_store, logs).id
    with sqlite_store.write() as session:
        session.exec(update(StudyOrigin).values(notices=[f"notice {CODES}"]))
    of_logs = save_archive(sqlite_store, logged_id, tmp_path / "logs.zip")

    def output(*arguments):
        result = mifi(local_settings(tmp_path / "other"), *arguments)
        assert result.returncode == 0, result.stderr
        assert not re.search("[\x1b\x07\x9b\x08]", result.stdout + result.stderr)
        return result

    assert json.loads(output("import", archive, "--json").stdout)["id"] == 1
    status = output("status", 1).stdout
    assert f"log {SPELT_OUT}" in status
    assert f"error {SPELT_OUT}" in status
    assert f"notice {SPELT_OUT}" in output("import", of_logs).stderr
