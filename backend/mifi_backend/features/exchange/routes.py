"""Imports, and a study's exports."""

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from mifi.core.errors import validated
from mifi.formats.sources import open_files
from mifi_backend.features.exchange.exporting import EXPORTS, Export
from mifi_backend.features.exchange.importing import Imported, ImportOptions, import_source
from mifi_backend.features.exchange.uploads import Upload, upload_body
from mifi_backend.results.origin import Origin, read_origin
from mifi_backend.web.dependencies import Reader, TheStore
from mifi_backend.web.downloads import attachment
from mifi_backend.web.openapi import gives

router = APIRouter(tags=["imports and exports"])


@router.post(
    "/imports",
    status_code=201,
    openapi_extra=upload_body(ImportOptions),
    responses={200: {"model": Imported, "description": "The lab has this study already."}},
)
def import_files(store: TheStore, upload: Upload, response: Response) -> Imported:
    """Make a study of logs or of an archive: a file, a zip, or a folder's files by path."""
    options = validated(ImportOptions, upload.fields)
    with open_files(list(upload.files.values())) as source:
        imported = import_source(store, source, options)
    response.status_code = 200 if imported.duplicate else 201
    return imported


@router.get("/studies/{study_id}/origin")
def get_origin(connection: Reader, study_id: int) -> Origin | None:
    """The files that an import read and skipped, and its notices. Null if it was launched here."""
    return read_origin(connection, study_id)


def _add_route(export: Export) -> None:
    def download(store: TheStore, study_id: int) -> Response:
        headers = attachment(export.file_name_for(study_id))
        return StreamingResponse(export.write(store, study_id), 200, headers, export.media_type)

    router.get(
        f"/studies/{{study_id}}/{export.file_name}",
        name=f"download_{export.file_name.removesuffix('.csv').replace('.', '_')}",
        description=export.description,
        response_class=Response,
        responses=gives(export.media_type, export.description),
    )(download)


for _export in EXPORTS.values():
    _add_route(_export)
