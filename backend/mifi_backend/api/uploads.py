"""A form with any number of files, streamed to disk: Starlette's keeps each one open."""

import os
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header

from mifi.formats.sources import MAX_FILES
from mifi.spec.errors import refuse

_HOW = "send the files as multipart/form-data, as `curl -F file=@logs.zip` does"


@dataclass
class Form:
    files: dict[str, Path] = field(default_factory=dict)
    """By the names that they were sent under, which never reach the disk."""
    fields: dict[str, str] = field(default_factory=dict)
    """Those that are not blank."""
    complete: bool = False

    def add_field(self, part: Field) -> None:
        if value := _text(part.value).strip():
            self.fields[_text(part.field_name)] = value

    def add_file(self, part: File) -> None:
        if part.in_memory:
            part.flush_to_disk()
        part.close()
        if (name := _text(part.file_name)) in self.files:
            raise refuse("file", f"{name!r:.200} is sent twice; send the folder, or a zip of it")
        if len(self.files) == MAX_FILES:
            raise refuse("file", f"there are more than the limit of {MAX_FILES:,} files")
        if name:
            self.files[name] = Path(os.fsdecode(part.actual_file_name or b""))

    def end(self) -> None:
        self.complete = True


async def _form(request: Request) -> AsyncIterator[Form]:
    kind, options = parse_options_header(request.headers.get("content-type"))
    if kind != b"multipart/form-data":
        raise refuse("file", _HOW)
    form = Form()
    with tempfile.TemporaryDirectory(prefix="mifi-upload-") as folder:
        config: Any = {"UPLOAD_DIR": folder, "UPLOAD_DELETE_TMP": False}
        try:
            parser = FormParser(
                kind.decode(),
                form.add_field,
                form.add_file,
                form.end,
                options.get(b"boundary"),
                config=config,
            )
            async for chunk in request.stream():
                await run_in_threadpool(parser.write, chunk)
        except FormParserError as error:
            raise refuse("", f"the form cannot be read: {error!s:.200}") from None
        if not form.complete:
            raise refuse("", "the form is cut short")
        if not form.files:
            raise refuse("file", f"is missing: {_HOW}")
        yield form


def _text(data: bytes | None) -> str:
    return (data or b"").decode(errors="replace")


Upload = Annotated[Form, Depends(_form, scope="function")]
