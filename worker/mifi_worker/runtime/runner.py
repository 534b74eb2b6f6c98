"""A claimed job, from its first call to the state it ends in."""

import logging
import socket
import traceback
from contextlib import suppress
from datetime import timedelta
from functools import partial

from mifi_backend.artifacts import DamagedFileError
from mifi_backend.disks import DiskFullError
from mifi_backend.queue.folders import checkpoint_folder, spec_path
from mifi_backend.queue.leases import Lease, LeaseLostError, Locked
from mifi_backend.queue.wakeups import wake
from mifi_backend.store import trash
from mifi_backend.store.errors import STORE_DOWN
from mifi_backend.store.tables import ON_REQUEST, Job, JobKind, Queue, State, Study, Trash
from mifi_worker.energy.account import Account
from mifi_worker.handlers.checks import DeclinedError, load_and_check, suspects
from mifi_worker.handlers.comparisons import compare_simulators
from mifi_worker.handlers.interface import Handler
from mifi_worker.handlers.registry import HANDLERS
from mifi_worker.handlers.stress import stress_policy
from mifi_worker.runtime.attempt import Attempt, StopError
from mifi_worker.runtime.compute import Hardware
from mifi_worker.runtime.flying import record_replay
from mifi_worker.runtime.process import CrashError, LostChildError, MistakeError

_REST_HEARTBEATS = 5
_log = logging.getLogger(__name__)


def run_job(attempt: Attempt, hardware: Hardware) -> None:
    """Raises `DeclinedError`, with the job released, if its study is for other workers."""
    job = attempt.lease.job
    owner = f"Study {job.study_id}" if job.study_id else "Simulators"
    name = f"{owner}, {job.algorithm or job.kind} job {job.id}"
    _log.info("%s: attempt %d begins.", name, job.attempt)
    try:
        _log.info("%s: %s.", name, _run_to_an_end(attempt, hardware))
    except LeaseLostError:
        _log.info("%s: cancelled, deleted or given to another worker.", name)
        with suppress(OSError, *STORE_DOWN):
            _tidy_after_losing(attempt.lease)


def _run_to_an_end(attempt: Attempt, hardware: Hardware) -> str:
    lease = attempt.lease
    try:
        _work(attempt, hardware)
    except StopError:
        attempt.write(lambda locked: locked.end_attempt(State.QUEUED))
        wake(attempt.settings, lease.job.queue)
        return "released"
    except DeclinedError as error:
        attempt.write(partial(_decline, error))
        raise
    except LeaseLostError:
        raise
    except MistakeError as error:
        attempt.write(partial(Locked.fail_study, reason=str(error)))
        return "failed"
    except (DamagedFileError, DiskFullError) as error:  # another try would end alike
        reason = attempt.settings.redact(str(error))
        attempt.write(lambda locked: locked.end_attempt(State.FAILED, reason))
        return "failed"
    except LostChildError as error:
        running = " or ".join(suspects(attempt))
        return _crash(attempt, str(error) + f"; it may have been running {running}" * bool(running))
    except CrashError as error:
        return _crash(attempt, str(error))
    except Exception as error:
        return _crash(attempt, f"{type(error).__name__}: {error}", traceback.format_exc())

    def finish(locked: Locked) -> Trash | None:
        locked.end_attempt(State.FINISHED)
        return locked.discard_checkpoints(lease.store) if locked.job.kind == JobKind.TRAIN else None

    if discarded := attempt.write(finish):
        trash.empty(lease.store, discarded)
    if lease.job.kind == JobKind.CHECK:
        wake(attempt.settings, Queue.TRAIN)
    return "finished"


def _work(attempt: Attempt, hardware: Hardware) -> None:
    if attempt.lease.job.kind not in ON_REQUEST:
        attempt.energy = Account(attempt.lease, hardware.description, hardware.gpu_uuid)
    if attempt.lease.owner:
        load_and_check(attempt)
    match attempt.lease.job.kind:
        case JobKind.TRAIN:
            _check_artifacts(attempt)
            _handler(attempt).train(attempt, hardware, attempt.spec)
        case JobKind.BASELINE if evaluate_baselines := _handler(attempt).baselines:
            evaluate_baselines(attempt, attempt.spec)
        case JobKind.REPLAY if replay := _handler(attempt).replay:
            record_replay(attempt, replay)
        case JobKind.STRESS:
            stress_policy(attempt)
        case JobKind.COMPARISON:
            compare_simulators(attempt)


def _handler(attempt: Attempt) -> Handler:
    return HANDLERS[attempt.spec.kind]


def _decline(error: DeclinedError, locked: Locked) -> None:
    locked.log(f"The worker on {socket.gethostname()} lacks this study's plug-ins: {error}.")
    locked.end_attempt(State.QUEUED)


def _check_artifacts(attempt: Attempt) -> None:
    """With the wrong files, a worker would give up sound checkpoints as missing."""
    try:
        attempt.load(spec_path(attempt.lease.study))
    except FileNotFoundError:
        raise CrashError(
            f"the study's files are not at {attempt.settings.artifacts_url} on "
            f"{socket.gethostname()}; every machine needs the same MIFI_ARTIFACTS_URL"
        ) from None


def _crash(attempt: Attempt, reason: str, trace: str = "") -> str:
    redact = attempt.settings.redact
    rest = timedelta(seconds=_REST_HEARTBEATS * attempt.settings.heartbeat_seconds)

    def change(locked: Locked) -> None:
        locked.log(redact(trace))
        locked.crash(redact(reason), rest)

    attempt.write(change)
    _log.warning("Job %d crashed: %s", attempt.lease.job.id, reason)
    return "crashed"


def _tidy_after_losing(lease: Lease) -> None:
    """This attempt may have written files after the job's were deleted."""
    if lease.owner is None:
        lease.restore_lost_try()
        return
    with lease.store.read() as session:
        study, job = session.get(Study, lease.study.id), session.get(Job, lease.job.id)
    if study is None:
        lease.store.artifacts.remove_folder(lease.study.folder)
    elif job is None:
        return
    elif job.state in (State.FINISHED, State.CANCELLED):
        lease.store.artifacts.remove_folder(checkpoint_folder(lease.study, job))
    else:
        lease.restore_lost_try()
