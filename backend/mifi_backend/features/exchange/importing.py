"""The one way in, for the command and for uploads."""

from pydantic import BaseModel, ConfigDict

from mifi.core.errors import refuse
from mifi.formats.logged import Grouping, Labels
from mifi.formats.sources import FormatError, Source
from mifi_backend.features.exchange.archive import MANIFEST
from mifi_backend.features.exchange.archive_rows import Archive
from mifi_backend.features.exchange.from_archive import import_archive
from mifi_backend.features.exchange.from_logs import import_logs
from mifi_backend.results.origin import Origin, read_origin
from mifi_backend.results.rows import row_of
from mifi_backend.store import Store
from mifi_backend.store.labels import Name
from mifi_backend.store.tables import Study


class ImportOptions(Grouping, Labels):
    """The labels are for runs whose paths do not state them."""

    name: Name | None = None
    """Of the study. By default that of the file or folder, or the one in an archive."""


class Imported(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    id: int
    """Of the study."""
    name: str
    duplicate: bool
    """The lab had this study already, and nothing has changed."""
    origin: Origin | None
    """Null if the study was launched here."""


def import_source(store: Store, source: Source, options: ImportOptions) -> Imported:
    """All or nothing. Raises `SpecError` for bad input."""
    manifests = [file for file in source.files if file.name.rpartition("/")[2] == MANIFEST]
    if len(manifests) > 1:
        raise FormatError(source.name, "holds several archives; import them one by one")
    if manifests:
        for label in options.model_dump(exclude={"name"}, exclude_defaults=True):
            raise refuse(label, "is for logs; the runs of an archive have their own")
        study_id, is_new = import_archive(store, Archive(source, manifests[0]), options.name)
    else:
        study_id, is_new = import_logs(store, source, options, options, options.name)
    with store.engine.connect() as connection:
        name, origin = row_of(connection, Study, study_id).name, read_origin(connection, study_id)
    return Imported(id=study_id, name=name, duplicate=not is_new, origin=origin)
