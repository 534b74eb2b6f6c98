import pytest

from mifi.analysis import analyse
from tests.analysis.studies import results_of, run_of, straight_flight

CAUTION = (
    "It owes part of its score to staying outside the sector: in 27% of episodes, "
    "against 2% for straight flight."
)


@pytest.mark.parametrize(
    ("best", "straight", "cautions"),
    [
        ({"outside_share": 0.27}, {"outside_share": 0.02}, [CAUTION]),
        ({"outside_share": 0.06}, {"outside_share": 0.02}, []),
        ({"outside_share": 0.92}, {"outside_share": 0.9}, []),
        ({}, {"outside_share": 0.02}, []),
        ({"outside_share": 0.27}, {}, []),
    ],
)
def test_the_headline_says_when_its_policy_stays_outside(best, straight, cautions):
    runs = [
        run_of(1, "SAC", 0, 0, eval_reward=-5, metrics=best),
        run_of(2, "PPO", 0, 0, eval_reward=-9, metrics={"outside_share": 1}),
    ]
    baselines = {"base": {"straight": straight_flight(-28, **straight)}}
    headline = analyse(results_of(runs, baselines=baselines)).headline
    assert headline.cautions == cautions
    assert (CAUTION in headline.sentence) == bool(cautions)
