"""Validation beside the training of an environment that owns its whole process."""

from tests.tasks.studies import study, trained


def test_an_environment_with_a_global_simulator_is_not_disturbed():
    ppo = {"n_steps": 50, "batch_size": 50, "n_epochs": 1, "policy_kwargs": {"net_arch": [8]}}
    fields = {"seeds": 1, "total_steps": 200, "hyperparameters": {"PPO": ppo}}
    plain, validated = (
        trained(study("GlobalWalk-v0", {"metrics": ["Steps"]}, eval_every=every, **fields))
        for every in (0, 100)
    )
    assert validated.trained[0].weights == plain.trained[0].weights
    for ours, theirs in zip(validated.rounds[0], plain.rounds[0], strict=True):
        assert ours.reward.tolist() == theirs.reward.tolist()
        assert (ours.validation.episodes, theirs.validation) == (1, None)
        assert ours.validation.steps == ours.validation.metrics["Steps"]
