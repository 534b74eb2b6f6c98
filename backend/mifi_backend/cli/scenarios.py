"""The commands that keep scenario sets."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic_core import to_json

from mifi.analysis.wording import count
from mifi.core.scenario_sets import SetReport
from mifi.formats.scenario_sets import open_paths
from mifi_backend.cli.context import open_store, say
from mifi_backend.cli.display import print_table
from mifi_backend.features.scenarios import queries, sets
from mifi_backend.store import Store
from mifi_backend.terminal import inert, show

_NOTICES_AT_FIRST = 20


def add(paths: Sequence[Path], given: Mapping[str, object], as_json: bool) -> None:
    with open_store(create=True) as store:
        options = sets.parse_options(given)
        with open_paths(paths) as files:
            sets.add_set(store, files, options)
        _print_set(store, options.name, as_json, _NOTICES_AT_FIRST)


def print_sets(as_json: bool) -> None:
    with open_store(create=True) as store, store.engine.connect() as connection:
        listed = queries.list_sets(connection)
    if as_json:
        show(to_json(listed).decode())
    elif listed:
        rows = [(each.name, each.digest, f"{each.size:,}", each.tasks_in_words) for each in listed]
        print_table(["Set", "Digest", "Scenarios", "Flown by"], rows)
    else:
        show("There is no scenario set yet. Try: mifi scenarios add FILE --name NAME")


def print_set(name: str, as_json: bool) -> None:
    with open_store() as store:
        _print_set(store, name, as_json, None)


def rename(name: str, new_name: str) -> None:
    with open_store() as store:
        sets.rename_set(store, name, new_name)
        say(f"Renamed the scenario set {name} to {new_name}.")


def remove(name: str) -> None:
    with open_store() as store:
        sets.remove_set(store, name)
        say(f"Removed the scenario set {name}. Studies that use it keep their own copy.")


def tell_of_study(store: Store, study_id: int) -> None:
    """Which sets it flies, and whether its task leaves any scenario out."""
    with store.engine.connect() as connection:
        for own in queries.sets_of_study(connection, study_id):
            say(f"{own.field}: {own.name}@{own.digest}. {_in_words(own.report)}")
            left_out = [notice for notice in own.report.notices if notice.left_out]
            for notice in left_out[:_NOTICES_AT_FIRST]:
                say(f"  {notice}")


def _print_set(store: Store, name: str, as_json: bool, most: int | None) -> None:
    with store.engine.connect() as connection:
        detail = queries.read_set(connection, name)
    if as_json:
        show(detail.model_dump_json())
        return
    show(f"The set {name}@{detail.digest} holds {count(detail.size, 'scenario')}.")
    for report in detail.reports:
        show(inert(_in_words(report)))
        for notice in report.notices[:most]:
            show(inert(f"  {notice}"))
        if more := len(report.notices) - len(report.notices[:most]):
            show(f"  … and {more:,} more. To list them: mifi scenarios show '{name}'")
        elif report.unlisted:
            show(f"  … and {report.unlisted:,} more, which are not kept.")


def _in_words(report: SetReport) -> str:
    if not report.checked:
        return f"A worker checks them against the task {report.task} as a study begins."
    return (
        f"The task {report.task} flies {len(report.flown):,} of {count(report.size, 'scenario')}."
    )
