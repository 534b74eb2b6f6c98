"""The commands that stay up: the server and the workers."""

import socket
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress

from filelock import FileLock, Timeout
from sqlmodel import col, select

from mifi.spec import parse_spec
from mifi_backend.cli.context import fail, open_store, read_settings, say
from mifi_backend.cli.supervisor import Supervisor, training_slots
from mifi_backend.queue.control import launch_study
from mifi_backend.queue.machine import default_workers
from mifi_backend.queue.reconciler import reconciling
from mifi_backend.queue.slots import Slot
from mifi_backend.queue.standstill import standstill_reason
from mifi_backend.startup import loading_libraries
from mifi_backend.store import Store
from mifi_backend.store.errors import STORE_DOWN
from mifi_backend.store.tables import Queue, State, Study
from mifi_backend.tokens import lab_token


def up(host: str, port: int, workers: int | None, demo: bool) -> None:
    with open_store(upgrade=True) as store, _only_lab(store):
        count = default_workers(store.settings) if workers is None else workers
        slots = [*training_slots(count), Slot(queue=Queue.SHORT)] if count else []
        with Supervisor(store.settings, slots) as supervisor:
            if demo and not _studies(store, *State):
                launch_study(store, parse_spec({"preset": "demo"}), count)
                say("Queued the demo study.")
            _serve(store, host, port, supervisor)


def serve(host: str, port: int) -> None:
    with open_store() as store, Supervisor(store.settings, []) as supervisor:
        _serve(store, host, port, supervisor)


def work(workers: int | None, train: bool, short: bool, until_idle: bool) -> None:
    with open_store() as store:
        if train:
            slots = training_slots(default_workers(store.settings) if workers is None else workers)
            slots += [Slot(queue=Queue.SHORT)] * short
        else:
            slots = [Slot(queue=Queue.SHORT)] * (1 if workers is None else workers)
        if not slots:
            fail("that leaves no worker to start; raise --workers.")
        with Supervisor(store.settings, slots) as supervisor:
            say(f"Started {len(slots)} worker{'s' * (len(slots) > 1)}.")
            while not (supervisor.signalled or supervisor.failed):
                time.sleep(0.25)
                with suppress(*STORE_DOWN):
                    if until_idle and _is_idle(store, supervisor):
                        break
        if supervisor.failed:
            fail("a worker cannot start.")


def print_token() -> None:
    try:
        print(lab_token(read_settings()))
    except OSError as error:
        fail(str(error))


def migrate() -> None:
    with open_store(upgrade=True):
        say("The database is up to date.")


def _serve(store: Store, host: str, port: int, supervisor: Supervisor) -> None:
    with loading_libraries():
        from mifi_backend import server  # slow to import, so the workers start first

    if supervisor.signalled:
        return
    try:
        with reconciling(store):
            server.serve(store.settings, host, port)
    except OSError as error:
        if error.filename:
            raise
        fail(f"cannot listen on {host}, port {port}: {error.strerror}. Try another --port.")


def _only_lab(store: Store) -> AbstractContextManager[object]:
    home = store.settings.home
    try:
        return FileLock(home / f"up-{socket.gethostname()}.lock").acquire(timeout=0)
    except Timeout:
        fail(
            f"another `mifi up` is already running with the home {home}. Use its dashboard, "
            "stop it, or set MIFI_HOME to another folder."
        )


def _is_idle(store: Store, supervisor: Supervisor) -> bool:
    """Fails, with the reasons, if all that is left is studies that no worker can take."""
    waiting = _studies(store, State.QUEUED, State.RUNNING)
    with store.read() as session:
        reasons = {id_: standstill_reason(session, id_, supervisor.pids) for id_ in waiting}
    if reasons and all(reasons.values()):
        fail("\n".join(f"study {id_} cannot go on. {reason}" for id_, reason in reasons.items()))
    return not waiting


def _studies(store: Store, *states: State) -> Sequence[int]:
    with store.read() as session:
        return session.exec(select(Study.id).where(col(Study.state).in_(states))).all()
