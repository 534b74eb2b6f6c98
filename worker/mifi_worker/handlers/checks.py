"""Plug-ins in the child: loading them for a job, and checking a study's spec against them."""

from collections.abc import Collection
from functools import cache, partial

from mifi.core.plugins import listed_plugins, load_plugins, plugin_versions
from mifi.spec.checking import CheckedSpec, check_spec
from mifi.spec.tasks import TaskSpec
from mifi_backend.queue.checks import add_first_job
from mifi_backend.queue.leases import Locked
from mifi_backend.store.scenario_sets import replace_reports
from mifi_backend.store.tables import JobKind
from mifi_worker.handlers.registry import HANDLERS
from mifi_worker.runtime.attempt import Attempt, StopError
from mifi_worker.runtime.link import Link
from mifi_worker.runtime.process import CrashError, MistakeError


class DeclinedError(Exception):
    """This worker lacks plug-ins that the study needs, so it leaves the study to others."""


def load_and_check(attempt: Attempt) -> None:
    """Before any job of a study. The check is made if it is the job, or if a plug-in is missing.

    Nothing says which of a study's plug-ins its spec uses, so only trying shows if one is missed.
    """
    spec = attempt.spec
    if not (isinstance(spec, TaskSpec) and spec.needs_plugins):
        return
    listed = {plugin.name for plugin in listed_plugins()}
    missing = [name for name in attempt.lease.study.plugins if name not in listed]
    limit = attempt.settings.stall_seconds
    try:
        if attempt.call(_has_outdated_plugins, seconds=limit):
            attempt.child.kill()
            raise StopError
        if missing or attempt.lease.job.kind == JobKind.CHECK:
            checked = attempt.call(_check, spec, seconds=limit)
            HANDLERS[spec.kind].check(attempt, spec)
            attempt.write(partial(_store, checked))
    except CrashError as error:
        if missing:
            raise DeclinedError(", ".join(missing)) from error
        if attempt.lease.job.kind != JobKind.CHECK or isinstance(error, MistakeError):
            raise
        tried = " and ".join(_users_code(spec))
        raise MistakeError(f"The check of {tried} failed: {error}") from error


def suspects(attempt: Attempt) -> list[str]:
    """The user's simulators and learners that the job may have been running in the child."""
    if not (attempt.lease.owner and isinstance(spec := attempt.spec, TaskSpec)):
        return []
    runs = attempt.write(Locked.open_runs, changing=False).values()
    return _users_code(spec, {run.variant for run in runs}, attempt.lease.job.algorithm)


def _users_code(
    spec: TaskSpec, variants: Collection[str] = (), algorithm: str | None = None
) -> list[str]:
    """Of these variants and this algorithm, or else of all."""
    every = spec.tasks_in_use
    uses = [use for name, use in every.items() if name in variants] or every.values()
    labels = (s.label for use in uses for s in use.simulators.values() if use.task.needs_plugins(s))
    learners = (name for name in spec.learners_of_plugins if algorithm in (None, name))
    return list(dict.fromkeys([*labels, *learners]))


def _store(checked: CheckedSpec, locked: Locked) -> None:
    study = locked.study
    study.plugins = list(checked.plugins)
    if not study.descriptions:
        added = {"seeds": study.spec["seeds"]} if "seeds" in study.spec else {}
        study.spec = checked.spec | added
        study.descriptions = checked.descriptions
        replace_reports(locked.session.connection(), study.id, checked.scenario_reports)
        add_first_job(locked.session, study)


def _check(link: Link, spec: TaskSpec) -> CheckedSpec:
    """Called in the child."""
    return check_spec(spec)


def _has_outdated_plugins(link: Link) -> bool:
    """Called in the child, which may have loaded them before someone mended one."""
    return _versions_once_loaded() != plugin_versions()


@cache
def _versions_once_loaded() -> dict[str, str]:
    load_plugins()
    return plugin_versions()
