"""A model that was trained elsewhere, as the source of `init_from`."""

from io import BytesIO

import pytest
from stable_baselines3 import PPO

from mifi.formats.sb3_model import read_model
from mifi.learning.sb3.environment import SpacesEnv
from mifi.spec import SpecError, parse_spec
from mifi.studies.evaluation.request import evaluation_spec
from mifi_backend.features.evaluations.launching import launching_evaluation
from mifi_backend.features.launch.queries import spec_from_run
from mifi_backend.features.studies.statistics import read_statistics
from mifi_backend.queue import control
from mifi_backend.queue.initial_weights import read_source
from mifi_backend.store.tables import Run, Validation
from tests.exchange.labs import import_path, save_archive
from tests.support.generated import generate_study
from tests.support.jobs import rows, study_row


def upload(store, *normalizations):
    """One model, as a study for each."""
    sector = parse_spec({})
    theirs = PPO("MlpPolicy", SpacesEnv(sector.task.spaces(sector.low_fidelity), 1))
    theirs.num_timesteps = 4096
    theirs.save(file := BytesIO())
    model = read_model("theirs.zip", file.getvalue())
    for normalization in normalizations:
        spec = evaluation_spec(model, {"name": "Theirs", "normalization": normalization})
        with launching_evaluation(store, spec, model):
            pass


def test_an_uploaded_model_is_a_source_unless_it_needs_normalising(sqlite_store):
    upload(store := sqlite_store, "none", {"mean": [0] * 31, "variance": [1] * 31})
    with store.engine.connect() as connection:
        given = spec_from_run(store, connection, 1)
    assert given["hyperparameters"]["PPO"]["policy_kwargs"]["net_arch"] == [64, 64]
    study_id = control.launch_study(store, parse_spec(given))
    with store.engine.connect() as connection:
        (caution,) = read_statistics(connection, study_id).cautions
    assert "run 1 (PPO, of “Theirs”), which took 4,096 steps. " in caution
    with pytest.raises(SpecError, match="init_from: run 2 needs normalised observations"):
        control.launch_study(store, parse_spec(given | {"init_from": 2}))


def test_two_sources_with_one_model_stay_two_in_an_import(sqlite_store, tmp_path):
    upload(store := sqlite_store, "none", "none")
    with store.engine.connect() as connection:
        given = spec_from_run(store, connection, 1) | {"variants": {"other": {"init_from": 2}}}
    control.pause_study(store, study_id := control.launch_study(store, parse_spec(given)))
    archive = save_archive(store, study_id, tmp_path / "study.zip")
    control.delete_study(store, study_id)
    spec = study_row(store, import_path(store, archive).id).spec
    assert (spec["init_from"], spec["variants"]["other"]["init_from"]) == (1, 2)


@pytest.mark.parametrize("final_policy", ["last", "best"])
def test_a_source_took_the_validations_that_chose_its_policy(sqlite_store, final_policy):
    upload(store := sqlite_store, "none")
    values = {"algorithms": ["PPO"], "lofi_percent": [50], "seeds": [1], "total_steps": 6000}
    generate_study(store, values | {"eval_episodes": 1, "final_policy": final_policy})
    with store.write() as session:
        session.get_one(Run, 2).model_path = session.get_one(Run, 1).model_path
    validated = sum(row.played_steps for row in rows(store, Validation))
    chosen_with = validated * (final_policy == "best")
    source = read_source(store, 2).row
    assert validated
    assert (source.steps, source.hifi_steps) == (6000 + chosen_with, 3000 + chosen_with)
