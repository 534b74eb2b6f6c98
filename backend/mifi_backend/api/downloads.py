"""Files to save. Their names are made of ids and fixed words, never of a user's text."""

import logging

from fastapi import HTTPException, Response

from mifi_backend.store import Store

CSV = "text/csv"
_log = logging.getLogger(__name__)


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
    except OSError as error:
        _log.warning("Could not read %s: %s", path, store.settings.redact(str(error)))
        raise HTTPException(503, "The artifact store is not answering. Try again.") from None
