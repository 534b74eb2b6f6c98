"""Scenario sets, which a spec names as `eval_scenarios` or `train_scenarios`."""

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict

from mifi.formats.sources import open_files
from mifi_backend.features.exchange.uploads import Upload, upload_body
from mifi_backend.features.scenarios import queries, sets
from mifi_backend.features.scenarios.queries import ListedSet, SetDetail, SetOfStudy
from mifi_backend.web.dependencies import Reader, TheStore

router = APIRouter(tags=["scenario sets"])


class NewName(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: sets.SetName


@router.post("/scenario-sets", status_code=201, openapi_extra=upload_body(sets.SetOptions))
def add_scenario_set(store: TheStore, upload: Upload) -> SetDetail:
    """Make a set of JSON, `.scn` files or recorded traffic, or of a zip of them."""
    options = sets.parse_options(upload.fields)
    with open_files(list(upload.files.values())) as source:
        sets.add_set(store, source.files, options)
    with store.engine.connect() as connection:
        return queries.read_set(connection, options.name)


@router.get("/scenario-sets")
def list_scenario_sets(connection: Reader) -> list[ListedSet]:
    """Newest first."""
    return queries.list_sets(connection)


@router.get("/scenario-sets/{name}")
def get_scenario_set(connection: Reader, name: str) -> SetDetail:
    """With all that is left out, or is not flown as written."""
    return queries.read_set(connection, name)


@router.patch("/scenario-sets/{name}")
def rename_scenario_set(store: TheStore, connection: Reader, name: str, new: NewName) -> SetDetail:
    sets.rename_set(store, name, new.name)
    return queries.read_set(connection, new.name)


@router.delete("/scenario-sets/{name}", status_code=204)
def remove_scenario_set(store: TheStore, name: str) -> None:
    """Studies that use it keep their own copy."""
    sets.remove_set(store, name)


@router.get("/studies/{study_id}/scenario-sets")
def get_scenario_sets_of_study(connection: Reader, study_id: int) -> list[SetOfStudy]:
    """The sets that it began with, and what its task makes of them."""
    return queries.sets_of_study(connection, study_id)
