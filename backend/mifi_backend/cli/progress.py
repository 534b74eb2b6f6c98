"""A progress bar on a terminal, and now and then a line anywhere else."""

import math
import time
from contextlib import suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from mifi_backend.cli.context import fail, say
from mifi_backend.cli.display import describe
from mifi_backend.cli.supervisor import Supervisor
from mifi_backend.features.studies.queries import read_study
from mifi_backend.queue.standstill import standstill_reason
from mifi_backend.store import Store
from mifi_backend.store.errors import STORE_DOWN
from mifi_backend.store.reserve import full_disk_reason
from mifi_backend.store.tables import State
from mifi_backend.terminal import inert

_POLL_SECONDS = 0.3
_MOST_POLLS = 7
"""Between two readings of a long study. Each takes the workers' cores for up to 30 ms."""
_LINE_SECONDS = 30


def watch(store: Store, study_id: int, supervisor: Supervisor, until_unattended: bool) -> bool:
    """Until the study is neither queued nor running, or the supervisor has to stop.

    With `until_unattended`, also until no worker can take the study: then the result is true.
    The command fails if the supervisor has workers, and neither they nor any others can take it.
    """
    console = Console(stderr=True)
    columns = (BarColumn(bar_width=30), TextColumn("{task.description}", markup=False))
    began, line_due_at = time.monotonic(), -math.inf
    bar = Progress(*columns, console=console, auto_refresh=False, disable=not console.is_terminal)
    with bar:
        task = bar.add_task("", total=1)
        while not (supervisor.signalled or supervisor.failed):
            text = "waiting for the database"
            with suppress(*STORE_DOWN), store.read() as session:
                study = read_study(session.connection(), study_id)
                text, full_disk = describe(study), full_disk_reason(session.connection())
                if study.waiting_for_worker and supervisor.is_starting and not full_disk:
                    text = "starting workers"
                bar.update(task, completed=study.progress.fraction)
                if study.state not in (State.QUEUED, State.RUNNING):
                    bar.update(task, description=inert(text), refresh=True)
                    return False
                if until_unattended and study.waiting_for_worker and not full_disk:
                    return True
                if reason := standstill_reason(session, study_id, supervisor.pids):
                    fail(f"study {study_id} cannot go on. {reason}")
            bar.update(task, description=inert(text), refresh=True)
            if not console.is_terminal and time.monotonic() >= line_due_at:
                say(text)
                line_due_at = time.monotonic() + _LINE_SECONDS
            for _ in range(min(math.ceil((time.monotonic() - began) / 30), _MOST_POLLS)):
                if not supervisor.signalled:
                    time.sleep(_POLL_SECONDS)
    return False
