import io
import zipfile

import numpy as np
import pytest
import stable_baselines3
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

from mifi.formats import sb3_model
from mifi.formats.sb3_model import NamedClass, read_model
from mifi.formats.sources import FormatError
from mifi.learning.sb3.saved import read_weights
from tests.models.zips import (
    Poison,
    data_of,
    make,
    poisoned,
    saved,
    torch_file,
    with_data,
    with_files,
)


@pytest.fixture(scope="module")
def ppo():
    return saved(make(policy_kwargs={"net_arch": [8], "activation_fn": torch.nn.ELU}))


@pytest.mark.parametrize("algorithm", ["SAC", "TD3", "DDPG", "PPO", "A2C", "DQN"])
def test_a_model_gives_its_algorithm_and_weights(algorithm):
    model = make(algorithm, done=Discrete(3) if algorithm == "DQN" else None)
    read = read_model("model.zip", saved(model))
    assert (read.algorithm, read.sb3_version) == (algorithm, stable_baselines3.__version__)
    assert read.policy.path == f"{model.policy_class.__module__}.{model.policy_class.__name__}"
    torch.testing.assert_close(read_weights(read), dict(model.policy.state_dict()), rtol=0, atol=0)


@pytest.mark.parametrize(
    "space",
    [
        Box(np.float32([[-np.inf, 1e-9], [0.1, -3e12]]), np.float32([[np.inf, 1], [0.7, 0]])),
        Box(-np.inf, np.inf, (np.int64(2000),), np.float64),
        Discrete(5),
        MultiDiscrete([3, 2]),
        MultiBinary(4),
        Dict(
            [
                ("z, 'it'", Box(np.float32([-1, 0]), np.float32([1, 2.5]))),
                ("b", Discrete(3)),
                ("a", MultiBinary(2)),
                ("c", MultiDiscrete([2, 4])),
                ("d", Box(0, 9, (2, 2), np.int64)),
            ]
        ),
    ],
    ids=lambda space: type(space).__name__,
)
def test_a_space_is_read_from_its_description(space):
    read = read_model("model.zip", saved(make(seen=space)))
    assert read.observation_space == space
    assert read.action_space == Box(-2, 2, (1,))
    assert not isinstance(space, Dict) or list(read.observation_space) == list(space)


def test_poisoned_pickles_run_nothing(ppo, tmp_path):
    content = poisoned(ppo, mark := tmp_path / "ran")
    read = read_model("model.zip", content)
    assert read.policy_kwargs["activation_fn"] == NamedClass("torch.nn.modules.activation.ELU")
    assert read_weights(read)
    in_weights = with_files(ppo, {"policy.pth": torch_file({"weight": Poison(mark)})})
    with pytest.raises(FormatError, match="objects other than tensors"):
        read_weights(read_model("model.zip", in_weights))
    assert not mark.exists()
    stable_baselines3.common.save_util.load_from_zip_file(io.BytesIO(content))
    assert mark.exists()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"data": None}, "holds no file named data"),
        ({"data": None, "model/data": b"{}"}, "not a zip around it"),
        ({"data": b"[1"}, "damaged data"),
        ({"data": b"[]"}, "damaged data"),
        ({"data": b"{}"}, "its data has no 'policy_class'"),
        ({"policy.pth": None}, "holds no file named policy.pth"),
        ({"policy.pth": b"\x80\x02"}, "torch before 1.6"),
        ({"policy.pth": torch_file([1])}, "not a network's weights"),
        ({"policy.pth": torch_file({"w": torch.tensor(np.nan)})}, "NaN or infinite, in w"),
        ({"policy.pth": torch_file({"w": torch.ones(1).expand(2**40)})}, "bytes of weights, over"),
    ],
)
def test_a_damaged_model_is_refused_with_the_cause(ppo, files, cause):
    with pytest.raises(FormatError, match=f"^model.zip: .*{cause}"):
        read_weights(read_model("model.zip", with_files(ppo, files)))


def test_sizes_are_limited(ppo, monkeypatch):
    huge = data_of(ppo)["observation_space"] | {"_shape": [10**6, 10**6]}
    with pytest.raises(FormatError, match=r"observation space .* over 16,777,216 numbers"):
        read_model("model.zip", with_data(ppo, observation_space=huge))
    monkeypatch.setattr(sb3_model, "MAX_MODEL_BYTES", 10**5)
    with zipfile.ZipFile(inner := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("archive/data/0", bytes(10**6))
    for weights in (inner.getvalue(), b"PK" + bytes(10**6)):
        with pytest.raises(FormatError, match=r"bytes of policy\.pth, over the limit of 100,000"):
            read_weights(read_model("model.zip", with_files(ppo, {"policy.pth": weights})))
    with pytest.raises(FormatError, match="cut short"):
        read_model("model.zip", ppo[:-100])
