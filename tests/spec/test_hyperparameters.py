"""The spec's hyperparameters are Stable-Baselines3's, by name and default."""

import inspect

import pytest
import stable_baselines3

from mifi.learning.sb3.environment import SpacesEnv
from mifi.learning.sb3.models import build_model
from mifi.spec import ALGORITHMS, RunSpec, StudySpec


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_names_and_defaults(algorithm):
    theirs = inspect.signature(getattr(stable_baselines3, algorithm)).parameters
    ours = (
        StudySpec()
        .hyperparameters.of(algorithm)
        .model_dump(exclude={"policy_kwargs", "mirror_samples"})
    )
    assert ours == {name: theirs[name].default for name in ours}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_default_model_is_stock_but_for_two_layers_of_256(algorithm):
    spec, run = StudySpec(), RunSpec(algorithm, 0, 42)
    spaces = spec.task.spaces(spec.high_fidelity)
    ours = build_model(spec, run, spaces).policy
    stock = getattr(stable_baselines3, algorithm)(
        "MlpPolicy",
        SpacesEnv(spaces, 1),
        seed=42,
        device="cpu",
        policy_kwargs={"net_arch": [256, 256]},
    ).policy
    assert repr(ours) == repr(stock)
    assert (ours.parameters_to_vector() == stock.parameters_to_vector()).all()
