"""The one way in for a model, for the command and for uploads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import Connection, update
from sqlmodel import col

from mifi.analysis.course import UNKNOWN_SIMULATOR, Record, logged_course
from mifi.core.errors import SpecError
from mifi.formats.sb3_model import SavedModel
from mifi.learning.interface import SimulatorUse
from mifi.studies.evaluation.spec import EvaluationSpec
from mifi_backend.queue import control
from mifi_backend.queue.folders import new_study_folder
from mifi_backend.store import Store
from mifi_backend.store.records import write_records
from mifi_backend.store.tables import Run


@contextmanager
def launching_evaluation(
    store: Store,
    spec: EvaluationSpec,
    model: SavedModel,
    plugins: Sequence[str] = (),
    priority: int = 0,
) -> Iterator[tuple[Connection, int]]:
    """As `control.launching`. The run's `model.zip` is the file as it was given."""
    folder, steps = new_study_folder(), spec.model.steps or 0
    path = store.artifacts.write_checked(f"{folder}/model.zip", model.content)
    try:
        launch = control.launching(store, spec, plugins=plugins, folder=folder, priority=priority)
        with launch as (connection, id_):
            own = update(Run).filter_by(study_id=id_).values(model_path=path, steps=steps)
            run_id = connection.execute(own.returning(col(Run.id))).scalar_one()
            stated = Record((SimulatorUse(UNKNOWN_SIMULATOR, steps, 0, None),))
            write_records(connection, {run_id: logged_course(stated)})
            yield connection, id_
    except SpecError:
        store.artifacts.remove_folder(folder)
        raise
