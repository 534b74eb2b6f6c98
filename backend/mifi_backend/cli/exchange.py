"""The commands that import and export studies."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from uuid import uuid4

from pydantic import TypeAdapter, ValidationError

from mifi.analysis.wording import listed
from mifi.core.errors import validated
from mifi.formats.sources import open_path
from mifi_backend.cli.context import BAD_INPUT, fail, open_store, say
from mifi_backend.cli.publishing import PaperChoice
from mifi_backend.cli.studies import print_summary
from mifi_backend.features.exchange.exporting import EXPORTS
from mifi_backend.features.exchange.importing import ImportOptions, import_source
from mifi_backend.results import policies
from mifi_backend.results.origin import Origin

_NAMED_FILES = 3
_SUFFIXES = (".csv", ".parquet", ".tex", ".pdf", ".svg", ".png")


def import_path(path: Path, options: Mapping[str, object], as_json: bool) -> None:
    with open_store(create=True) as store:
        checked = validated(ImportOptions, options)
        with open_path(path) as source:
            imported = import_source(store, source, checked)
        if imported.duplicate:
            advice = f" To import it with other labels, first: mifi delete {imported.id}"
            labelled = bool(checked.model_dump(exclude_defaults=True))
            say(f"Already imported, as study {imported.id}. Nothing changed.{advice * labelled}")
        else:
            if imported.origin:
                _tell(imported.origin)
            say(f"Imported study {imported.id}.")
        print_summary(store, imported.id, as_json)


def export(
    study_id: int, format_: str | None, paper: PaperChoice, output: str, force: bool
) -> None:
    format_ = format_ or _format_of(_target(output), paper.usual_format)
    paper.check(format_)
    with open_store() as store:
        if chosen := EXPORTS.get(format_):
            name, chunks = chosen.file_name_for(study_id), chosen.write(store, study_id)
        else:
            name, chunks = paper.write(store, study_id, format_)
            if name.endswith(".zip") and output.lower().endswith(f".{format_}"):
                say("The figure is too large for one page, so its parts are in a zip.")
                output += ".zip"
        _deliver(chunks, name, output, force)


def export_model(run_id: int, stage: str, policy_alone: bool, output: str, force: bool) -> None:
    part: policies.Part = "weights" if policy_alone else "model"
    try:
        chosen: policies.Stage = TypeAdapter(policies.Stage).validate_python(stage)
    except ValidationError:
        fail(f"--stage should be final, switch or a number of steps (got {stage}).", BAD_INPUT)
    with open_store() as store:
        with store.engine.connect() as connection:
            path = policies.policy_path(connection, run_id, chosen, part)
        content = store.artifacts.read(path)
        _deliver([content], policies.file_name(run_id, chosen, part), output, force)


def _target(output: str) -> Path:
    target = Path(output).expanduser()
    if output.endswith(("/", os.sep)) and not target.is_dir():
        fail(f"there is no folder {output}.", BAD_INPUT)
    return target


def _deliver(chunks: Iterable[bytes], file_name: str, output: str, force: bool) -> None:
    """`file_name` is for an `output` that is a folder."""
    if output == "-":
        sys.stdout.buffer.writelines(chunks)
        return
    if (target := _target(output)).is_dir():
        target /= file_name
    _save(chunks, target, force)
    print(target)


def _tell(origin: Origin) -> None:
    by_reason = defaultdict(list)
    for skipped in origin.skipped:
        by_reason[skipped.reason].append(skipped.file)
    for reason, files in by_reason.items():
        more = len(files) - _NAMED_FILES
        others = f" and {more:,} more, listed on the study's Export tab" if more > 0 else ""
        say(f"Skipped {', '.join(files[:_NAMED_FILES])}{others}. {reason}")
    for notice in origin.notices:
        say(f"Note: {notice}")


def _format_of(target: Path, usual: str) -> str:
    name = "" if target.is_dir() else target.name.lower()
    for format_, chosen in EXPORTS.items():
        if name.endswith(chosen.file_name):
            return format_
    if name.endswith("bundle.zip"):
        return "bundle"
    if (suffix := Path(name).suffix) in ("", ".zip"):
        return usual
    if suffix not in _SUFFIXES:
        endings = f".zip, {listed(_SUFFIXES, 'or')}"
        fail(f"no export is a {suffix} file. End the name in {endings}.", BAD_INPUT)
    return suffix.removeprefix(".")


def _save(chunks: Iterable[bytes], target: Path, force: bool) -> None:
    """The name never leads to half a file."""

    def check() -> None:
        if target.exists() and not target.is_file():
            fail(f"{target} is not a plain file. `--output -` writes to stdout.", BAD_INPUT)
        if target.exists() and not force:
            fail(f"{target} exists. Choose another --output, or replace it with --force.")

    check()
    if not target.parent.is_dir():
        fail(f"there is no folder {target.parent}.", BAD_INPUT)
    unfinished = target.with_name(f".{uuid4().hex}.part")
    try:
        with unfinished.open("xb") as file:
            file.writelines(chunks)
        check()
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)
