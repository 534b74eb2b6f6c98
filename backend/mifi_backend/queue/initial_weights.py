"""The runs that a spec's `init_from` names. A study keeps its own copy of each one's model."""

from dataclasses import dataclass

from sqlmodel import Session, col, select

from mifi.analysis.needs import choosing_steps
from mifi.analysis.wording import cell_name
from mifi.core.errors import SpecError, refuse
from mifi.formats.sb3_model import SavedModel, read_model
from mifi.formats.sources import FormatError
from mifi.spec import BASE_VARIANT, AnySpec
from mifi.spec.fitting import check_fit, sources_of
from mifi_backend.artifacts import DamagedFileError
from mifi_backend.results.loading import results_of
from mifi_backend.results.policies import is_model_removed
from mifi_backend.results.rows import row_of
from mifi_backend.store import Store
from mifi_backend.store.policy_tables import InitialWeights
from mifi_backend.store.specs import stored_spec
from mifi_backend.store.tables import ENDED, Run, Study


@dataclass(frozen=True)
class Source:
    row: InitialWeights
    """It has no study yet, and its path is the original's."""
    model: SavedModel


def find_sources(store: Store, spec: AnySpec) -> list[Source]:
    """Raises `SpecError` for a run that has no model, or does not fit."""
    found: dict[int, Source] = {}
    for variant, source_id in sources_of(spec).items():
        if source_id not in found:
            try:
                found[source_id] = read_source(store, source_id)
            except SpecError as error:
                raise error.under(f"variants.{variant}" * (variant != BASE_VARIANT)) from None
        assert spec.curriculum
        check_fit(spec.curriculum, variant, found[source_id].row.algorithm, found[source_id].model)
    return list(found.values())


def keep_copy(store: Store, study: Study, source: Source) -> InitialWeights:
    """Write the model among the study's files. The row lacks only the study's id."""
    path = f"{study.folder}/initial/{source.row.init_from}.zip"
    copied = store.artifacts.write_checked(path, source.model.content)
    return InitialWeights(**source.row.model_dump(exclude={"model_path"}), model_path=copied)


def read_source(store: Store, run_id: int) -> Source:
    """Of a run that is gone, it is the copy that another study keeps. Raises `SpecError`."""
    with store.read() as session:
        run = session.get(Run, run_id)
        copies = select(InitialWeights).filter_by(init_from=run_id)
        newest = copies.order_by(col(InitialWeights.study_id).desc())
        row = _describe(session, run) if run and run.study_id else session.exec(newest).first()
    if row is None:
        raise refuse("init_from", f"there is no run {run_id}")
    return Source(row, _open(store, row))


def _open(store: Store, row: InitialWeights) -> SavedModel:
    try:
        return read_model("its model.zip", store.artifacts.read(row.model_path))
    except FileNotFoundError:
        reason = f"the model of run {row.init_from} is not in the artifact store"
        raise refuse("init_from", f"{reason}; check MIFI_ARTIFACTS_URL") from None
    except (FormatError, DamagedFileError) as error:
        raise refuse("init_from", f"run {row.init_from} cannot be read: {error}") from None


def _describe(session: Session, run: Run) -> InitialWeights:
    study = session.get_one(Study, run.study_id)
    spec = stored_spec(study)
    if is_model_removed(run):
        raise refuse("init_from", f"the model of run {run.id} was removed to free disk space")
    if (
        run.model_path is None
        or run.algorithm is None
        or not (spec.evaluated_as or spec.curriculum)
    ):
        waits = run.model_path is None and run.state not in ENDED
        reason = (
            "is still to finish its training"
            if waits
            else "has no trained SB3 policy of a known algorithm"
        )
        raise refuse("init_from", f"run {run.id} {reason}")
    if spec.normalises_observations:
        raise refuse(
            "init_from", f"run {run.id} needs normalised observations, which training lacks"
        )
    connection = session.connection()
    results = results_of(connection, row_of(connection, Study, study.id), run.id)
    (result,) = results.runs
    # A `best` policy could not have been chosen without its validations.
    choosing, flown = choosing_steps(results, result), result.course.hifi_steps
    steps = result.course.record.steps + choosing
    hifi_steps = None if flown is None else flown + choosing
    if own_source := sources_of(spec).get(run.variant):
        before = session.get_one(InitialWeights, (study.id, own_source))
        steps += before.steps
        known = hifi_steps is not None and before.hifi_steps is not None
        hifi_steps = (hifi_steps or 0) + (before.hifi_steps or 0) if known else None
    trains = f"{cell_name(run.algorithm, run.lofi_percent, run.variant)}, seed {run.seed}"
    return InitialWeights(
        init_from=run.id,
        name=f"{trains if spec.curriculum else run.algorithm}, of “{study.name}”",
        algorithm=run.algorithm,
        steps=steps,
        hifi_steps=hifi_steps,
        model_path=run.model_path,
    )
