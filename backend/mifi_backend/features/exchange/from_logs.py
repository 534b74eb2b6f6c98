"""Other tools' logs as a study. All of them are read and checked before anything is stored."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from sqlalchemy import insert
from sqlalchemy.exc import IntegrityError

from mifi.analysis.course import UNKNOWN_SIMULATOR, Record, logged_course
from mifi.analysis.milestones import extend_milestones, time_milestones
from mifi.formats.logged import (
    LOGGED_METRICS,
    LOGGED_SIMULATORS,
    Identity,
    Labels,
    LoggedRun,
    Reading,
)
from mifi.formats.logs import TABLE_SUFFIXES, identify, read_logs
from mifi.formats.sources import Source
from mifi.learning.interface import SimulatorUse
from mifi.spec import BASE_VARIANT
from mifi.studies.imported.spec import ImportedSpec
from mifi_backend.features.exchange.duplicates import find_study, identifiers, likeness_of
from mifi_backend.features.exchange.scratch import scratch_file
from mifi_backend.features.exchange.staging import Staging, staged
from mifi_backend.store import Store, rollups
from mifi_backend.store.episodes import Episodes, insert_episodes, tail_of
from mifi_backend.store.import_tables import ImportedRun, StudyOrigin
from mifi_backend.store.tables import State

CHUNK_EPISODES = 50_000


def import_logs(store: Store, source: Source, given: Labels, name: str | None) -> tuple[int, bool]:
    """The study's id, and whether it is new."""
    reading, runs, likenesses, offsets = Reading(source), [], [], []
    with scratch_file() as spool:  # keeps one run at a time in memory
        for run in read_logs(reading):
            likenesses.append(likeness_of(run))
            offsets.append(spool.tell())
            for values in run.episodes.values():
                spool.write(values.tobytes())
            last_ones = {column: values[-1:].copy() for column, values in run.episodes.items()}
            runs.append((replace(run, episodes=last_ones), len(run.episodes["step"])))

        def load(index: int) -> LoggedRun:
            run, count = runs[index]
            spool.seek(offsets[index])
            episodes = {
                name: np.frombuffer(spool.read(count * last.itemsize), last.dtype)
                for name, last in run.episodes.items()
            }
            return replace(run, episodes=episodes)

        identities = identify([run for run, _ in runs], given, reading.notices)
        if (earlier := find_study(store, likenesses, load)) is not None:
            return earlier, False
        origin = _origin(reading) | identifiers(likenesses)
        try:
            with staged(store) as staging:
                ids = staging.add_runs(
                    [
                        asdict(identity)
                        | {"state": State.FINISHED, "episodes": episodes}
                        | {"steps": int(last.episodes["step"][-1])}
                        for identity, (last, episodes) in zip(identities, runs, strict=True)
                    ]
                )
                for index, run_id in enumerate(ids):
                    _write_run(staging, run_id, load(index))
                spec = _spec(name or _name_of(source), runs, identities)
                with staging.publish(spec, {"state": State.FINISHED}) as (connection, study_id):
                    connection.execute(insert(StudyOrigin), origin | {"study_id": study_id})
        except IntegrityError:
            if (earlier := find_study(store, likenesses, load)) is None:
                raise
            return earlier, False  # another import of the same logs was quicker
    return study_id, True


def _write_run(staging: Staging, run_id: int, run: LoggedRun) -> None:
    steps, switch = run.episodes["step"], run.lofi_episodes
    lengths, (low, high) = np.diff(steps, prepend=0), LOGGED_SIMULATORS
    phases = {
        low: lengths[:switch],
        high if run.in_bluesky else UNKNOWN_SIMULATOR: lengths[switch:],
    }
    record = Record(
        usage=tuple(SimulatorUse(name, int(n.sum()), len(n), None) for name, n in phases.items()),
        milestones=extend_milestones(b"", lengths, np.arange(len(steps)) < switch, switch),
        metrics=tuple(metric for metric in LOGGED_METRICS if metric.name in run.episodes),
    )
    course = logged_course(record)
    for first in range(0, len(steps), CHUNK_EPISODES):
        numbers, part = range(len(steps)), slice(first, first + CHUNK_EPISODES)
        later = record.usage[-1].simulator or None
        episodes = Episodes(
            first=first,
            simulators=[low if number < switch else later for number in numbers[part]],
            steps=steps[part],
            lengths=lengths[part],
            reward=run.episodes["reward"][part],
            metrics=[run.episodes[metric.name][part] for metric in record.metrics],
        )
        with staging.write() as connection:
            insert_episodes(connection, {run_id: episodes})
            rollups.extend(connection, {run_id: tail_of(course, course, episodes)})
    clock = time_milestones(steps, run.episodes["seconds"]) if "seconds" in run.episodes else b""
    facts = {"train_seconds": run.train_seconds, "files": run.files, "marks": clock}
    with staging.write() as connection:
        connection.execute(insert(ImportedRun), facts | {"run_id": run_id})


def _spec(
    name: str, runs: Sequence[tuple[LoggedRun, int]], identities: Sequence[Identity]
) -> ImportedSpec:
    def known(label: str) -> list[Any]:
        return sorted({getattr(identity, label) for identity in identities} - {None})

    return ImportedSpec(
        name=name,
        formats=sorted({run.format for run, _ in runs}),
        algorithms=known("algorithm"),
        lofi_percent=known("lofi_percent"),
        seeds=known("seed"),
        variant_names=sorted(known("variant"), key=lambda variant: variant != BASE_VARIANT),
        episodes=max(episodes for _, episodes in runs),
    )


def _name_of(source: Source) -> str:
    path = PurePosixPath(source.name)
    name = path.stem if path.suffix.lower() in (*TABLE_SUFFIXES, ".zip") else source.name
    return name.strip()[:200] or ImportedSpec().name


def _origin(reading: Reading) -> dict[str, Any]:
    return {
        "source": reading.source.name,
        "notices": reading.notices,
        "skipped": [{"file": file, "reason": why} for file, why in sorted(reading.skipped.items())],
    }
