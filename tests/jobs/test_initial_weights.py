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


def test_an_uploaded_model_is_a_source_unless_it_needs_normalising(sqlite_store):
    store, sector = sqlite_store, parse_spec({})
    theirs = PPO("MlpPolicy", SpacesEnv(sector.task.spaces(sector.low_fidelity), 1))
    theirs.num_timesteps = 4096
    theirs.save(file := BytesIO())
    model = read_model("theirs.zip", file.getvalue())
    for normalization in ("none", {"mean": [0] * 31, "variance": [1] * 31}):
        spec = evaluation_spec(model, {"name": "Theirs", "normalization": normalization})
        with launching_evaluation(store, spec, model):
            pass
    with store.engine.connect() as connection:
        given = spec_from_run(store, connection, 1)
    assert given["hyperparameters"]["PPO"]["policy_kwargs"]["net_arch"] == [64, 64]
    study_id = control.launch_study(store, parse_spec(given))
    with store.engine.connect() as connection:
        (caution,) = read_statistics(connection, study_id).cautions
    assert "run 1 (PPO, of “Theirs”), which took 4,096 steps. " in caution
    with pytest.raises(SpecError, match="init_from: run 2 needs normalised observations"):
        control.launch_study(store, parse_spec(given | {"init_from": 2}))
