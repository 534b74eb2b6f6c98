"""Archive each study of this version's released store, and one from logs. Every later version
must import them: `test_archive.py` checks.

Run `python -m tests.exchange.write_released` once for a release, after writing its store.
"""

import json
import shutil
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from mifi_backend.store import Store
from mifi_backend.store.migrate import migrate
from mifi_backend.store.tables import Study
from tests.exchange.labs import export, import_path, save_archive, summary_of
from tests.formats.log_files import write_experiments
from tests.store.write_released import RELEASED as STORES
from tests.store.write_released import new_release
from tests.support.jobs import rows
from tests.support.servers import local_settings

RELEASED = Path(__file__).with_name("released")


def write_archives(released_store, target):
    with tempfile.TemporaryDirectory() as folder:
        settings, packed = local_settings(Path(folder)), Path(folder, "packed")
        shutil.unpack_archive(released_store, settings.home)
        packed.mkdir()
        with closing(Store(settings)) as store:
            migrate(store)
            import_path(store, write_experiments(Path(folder, "logs"), ["SAC"], [0, 50], [1], 20))
            for study in rows(store, Study, state="finished"):
                save_archive(store, study.id, packed / f"{study.id}.zip")
                facts = {
                    "cells": summary_of(store, study.id).get("cells"),
                    "episodes": export(store, study.id, "csv").decode(),
                }
                (packed / f"{study.id}.json").write_text(json.dumps(facts))
        return shutil.make_archive(target, "zip", packed)


if __name__ == "__main__":
    print(write_archives(STORES / f"{version('mifi-lab')}.zip", new_release(RELEASED)))
