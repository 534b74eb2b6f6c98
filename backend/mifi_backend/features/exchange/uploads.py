"""A form with any number of files, streamed into one scratch file: Starlette opens one for each."""

from collections.abc import AsyncIterator
from functools import partial
from typing import IO, Annotated, Any

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from mifi.core.errors import refuse
from mifi.formats.sources import MAX_FILES, MAX_LISTING_BYTES, SourceFile
from mifi_backend.features.exchange.scratch import open_part, scratch_file

MAX_FIELDS = 20
MAX_FIELD_BYTES = 4096
_PLAIN_ENCODINGS = (b"binary", b"8bit", b"7bit")
_HOW = "send the files as multipart/form-data, as `curl -F file=@logs.zip` does"


class Form:
    def __init__(self, scratch: IO[bytes], boundary: bytes) -> None:
        self.files: dict[str, SourceFile] = {}
        """By the names that they were sent under, which never reach the disk."""
        self.field_of: dict[str, str] = {}
        """By each file's name, the field that it came in."""
        self.fields: dict[str, str] = {}
        """Those that are not blank."""
        self.complete = False
        self._scratch = scratch
        self._parts = self._listed_bytes = self._start = 0
        self._header, self._value = bytearray(), bytearray()
        self._disposition: dict[bytes, bytes] = {}
        self.parser = MultipartParser(
            boundary,
            {
                "on_part_begin": self._begin_part,
                "on_header_field": lambda data, start, end: self._header.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_part_data": self._add_data,
                "on_part_end": self._end_part,
                "on_end": self._end,
            },
        )

    def _begin_part(self) -> None:
        self._disposition, self._start = {}, self._scratch.tell()
        self._parts += 1
        if self._parts > MAX_FILES + MAX_FIELDS:
            raise refuse("file", f"there are more than the limit of {MAX_FILES:,} files")

    def _end_header(self) -> None:
        header, value = self._header.lower(), bytes(self._value.strip())
        self._header.clear()
        self._value.clear()
        if header == b"content-disposition":
            self._disposition = parse_options_header(value)[1]
        elif header == b"content-transfer-encoding" and value.lower() not in _PLAIN_ENCODINGS:
            raise refuse("file", f"is encoded as {_text(value)!r:.200}; send its bytes as they are")

    def _add_data(self, data: bytes, start: int, end: int) -> None:
        if b"filename" in self._disposition:
            self._scratch.write(data[start:end])
            return
        self._value += data[start:end]
        if len(self._value) > MAX_FIELD_BYTES:
            raise refuse(self._field, f"has no file name, and is too long for an option: {_HOW}")

    def _end_part(self) -> None:
        if name := self._disposition.get(b"filename"):
            self._add_file(name)
        elif value := _text(self._value).strip():
            self.fields[self._field] = value
        self._value.clear()
        if len(self.fields) > MAX_FIELDS:
            raise refuse("", f"the form has more than the limit of {MAX_FIELDS} options")

    def _add_file(self, sent_as: bytes) -> None:
        name, size = _text(sent_as), self._scratch.tell() - self._start
        if name in self.files:
            raise refuse("file", f"{name!r:.200} is sent twice; send the folder, or a zip of it")
        self._listed_bytes += len(sent_as)
        if self._listed_bytes > MAX_LISTING_BYTES:
            raise refuse("file", f"the names are over {MAX_LISTING_BYTES // 2**20} MiB in all")
        opener = partial(open_part, self._scratch, self._start, size)
        self.files[name], self.field_of[name] = SourceFile(name, size, opener), self._field

    def _end(self) -> None:
        self._scratch.flush()
        self.complete = True

    @property
    def _field(self) -> str:
        return _text(self._disposition.get(b"name", b""))[:200]


def upload_body(options: type[BaseModel]) -> dict[str, Any]:
    """For OpenAPI: a form of files, and of these options."""
    schema = options.model_json_schema()
    files = {"type": "array", "minItems": 1, "items": {"type": "string", "format": "binary"}}
    form = {
        "type": "object",
        "required": ["file", *schema.get("required", ())],
        "properties": {"file": files, **schema["properties"]},
    }
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": form}}}}


async def _form(request: Request) -> AsyncIterator[Form]:
    kind, options = parse_options_header(request.headers.get("content-type"))
    if kind != b"multipart/form-data" or not options.get(b"boundary"):
        raise refuse("file", _HOW)
    with scratch_file() as scratch:
        yield await _read(request, scratch, options[b"boundary"])


async def _read(request: Request, scratch: IO[bytes], boundary: bytes) -> Form:
    try:
        form = Form(scratch, boundary)
        async for chunk in request.stream():
            await run_in_threadpool(form.parser.write, chunk)
    except FormParserError as error:
        raise refuse("", f"the form cannot be read: {error!s:.200}") from None
    if not form.complete:
        raise refuse("", "the form is cut short")
    if not form.files:
        raise refuse("file", f"is missing: {_HOW}")
    return form


def _text(data: bytes | bytearray) -> str:
    return data.decode(errors="replace")


Upload = Annotated[Form, Depends(_form, scope="function")]
