"""Files to save. Their names are made of ids and plain words, never of a user's text as it is."""

import re

from fastapi import HTTPException, Response

from mifi_backend.store import Store

CSV = "text/csv"


def as_word(text: str) -> str:
    return re.sub(r"\W+", "_", text, flags=re.ASCII)


def attachment(file_name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{file_name}"'}


def download(content: str | bytes, media_type: str, file_name: str) -> Response:
    return Response(content, headers=attachment(file_name), media_type=media_type)


def read_artifact(store: Store, path: str) -> bytes:
    try:
        return store.artifacts.read(path)
    except FileNotFoundError:
        raise HTTPException(
            404,
            "The file is not in the artifact store. Check that the API and the workers have the "
            "same MIFI_ARTIFACTS_URL.",
        ) from None
