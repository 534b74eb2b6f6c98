import pytest

from mifi.spec import SpecError, open_spec, parse_spec
from mifi.spec.checking import ready_to_run
from mifi.spec.extension import extended
from mifi.spec.validation import is_validated, validation_episodes

SAC = {"algorithms": "SAC", "lofi_percent": [0, 60]}


@pytest.mark.parametrize(
    ("rounds", "every", "expected"),
    [
        (20, None, [2, 4, 6, 8, 10, 12, 14, 16, 18, 20]),
        (14, None, [1, 3, 4, 6, 7, 8, 10, 11, 13, 14]),
        (3, None, [1, 2, 3]),
        (7, 300, [2, 4, 6, 7]),
        (6, 400, [3, 6]),
        (3, 1, [1, 2, 3]),
        (3, 1e6, [3]),
        (3, 0, []),
    ],
)
def test_the_rounds_that_are_validated(rounds, every, expected):
    spec = parse_spec(SAC | {"total_steps": 150 * rounds, "eval_every": every})
    assert [done for done in range(1, rounds + 1) if is_validated(spec, done)] == expected


@pytest.mark.parametrize(("every", "added"), [(None, [21, 22, 23, 24]), (450, [21, 24])])
def test_an_extension_keeps_earlier_validations_and_their_episodes(every, added):
    small = {"task": {"episode_steps": 1}, "n_envs": 150, "high_fidelity": "twin"}
    spec = parse_spec(SAC | small | {"total_steps": 3000, "eval_every": every})
    longer = extended(spec, 600)
    before = [done for done in range(1, 21) if is_validated(spec, done)]
    assert [done for done in range(1, 25) if is_validated(longer, done)] == before + added
    assert validation_episodes(longer) == validation_episodes(spec) > 10


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, 20),
        ({"high_fidelity": "twin"}, 100),
        ({"high_fidelity": "twin", "variants": {"real": {"high_fidelity": "bluesky"}}}, 20),
        ({"total_steps": 3e4}, 1),
        ({"total_steps": 3e8}, 200),
        ({"eval_every": 60_000}, 4),
        ({"validation_episodes": 1000}, 1000),
        ({"task": {"name": "gymnasium"}, "high_fidelity": "Acrobot-v1", "lofi_percent": 0}, 30),
    ],
)
def test_the_default_episodes_take_a_share_of_the_steps(changes, expected):
    assert (
        validation_episodes(ready_to_run(parse_spec({"algorithms": "PPO"} | changes))) == expected
    )


def test_a_study_stored_without_validation_resumes_without_it():
    stored = parse_spec(SAC).model_dump(mode="json")
    assert open_spec(stored).eval_every is None
    del stored["eval_every"]
    assert open_spec(stored).eval_every == 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"final_policy": "best", "eval_every": 0}, "final_policy: best needs validation"),
        ({"eval_every": -1}, "eval_every"),
        ({"eval_every": 2999}, "eval_every: should be at least 3,000"),
        ({"variants": {"often": {"eval_every": 9}}}, "eval_every: is the same for all variants"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(SpecError, match=message):
        parse_spec(SAC | changes)
