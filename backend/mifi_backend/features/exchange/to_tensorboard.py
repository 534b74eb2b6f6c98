"""A study as TensorBoard's event files, in a zip with a folder for each run."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import Row

from mifi.formats.event_files import event_file
from mifi_backend.features.exchange.streams import zipped
from mifi_backend.kinds.registry import kind_of
from mifi_backend.results.rows import row_of, run_rows
from mifi_backend.store import Store
from mifi_backend.store.tables import Study

_WORDS = {
    "algorithm": "{}",
    "lofi_percent": "lofi{:g}",
    "seed": "seed{}",
    "variant": "{}",
    "id": "run{}",
}


def event_files(store: Store, study_id: int) -> Iterator[bytes]:
    with store.engine.connect() as connection:
        study, runs = row_of(connection, Study, study_id), run_rows(connection, study_id)
        kind = kind_of(study)
        points = kind.events(connection, study, runs)
    time = study.created_at.timestamp()
    return zipped(
        (
            f"{_folder(run, kind.labels.values())}/events.out.tfevents.{time:.0f}.mifi",
            event_file(time, points(store.engine, run)),
        )
        for run in runs
    )


def _folder(run: Row[Any], labels: Collection[str]) -> str:
    words = [
        form.format(value)
        for column, form in _WORDS.items()
        if column in labels and (value := getattr(run, column)) is not None
    ]
    return re.sub(r"[^\w.-]+", "-", "_".join(filter(None, words)), flags=re.ASCII).lstrip(".-")
