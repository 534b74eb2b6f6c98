"""The cheapest cell in words: what to do, how sure that is, and at what cost."""

from collections.abc import Sequence

from mifi.analysis.cheapest.models import RankedCell, Terms
from mifi.analysis.cheapest.noninferiority import MOST_SEEDS, Standing
from mifi.analysis.differences import head_start_cautions
from mifi.analysis.inference import ALPHA, MIN_SEEDS
from mifi.analysis.inputs import CellKey, Series, StudyResults
from mifi.analysis.needs import STARTING
from mifi.analysis.remarks import (
    conduct_cautions,
    first_baseline_name,
    lost_runs,
    other_tasks_remark,
)
from mifi.analysis.wording import (
    bounds,
    cell_name,
    count,
    duration,
    fine_decimals,
    listed,
    number,
    p_value,
    percent,
    reward,
)

CHOSEN_POLICY_NOTE = (
    "Each run’s result is its policy with the best validation reward in HiFi. So the steps and "
    "times of the answer and the ranking include those validations, which other tables leave out."
)


def name_of(cell: RankedCell) -> str:
    """Name a cell, as in `SAC (flushed) at 60% LoFi`."""
    return cell_name(cell.algorithm, cell.lofi_percent, cell.variant)


def share_text(share: float) -> str:
    """Write a share of HiFi steps to three digits, so that a small one never reads as none."""
    return f"{float(f'{100 * share:.3g}'):g}%"


def extra_text(cell: RankedCell) -> str:
    """Write what it spent HiFi steps on besides its HiFi episodes. Empty if nothing."""
    parts = [f"{steps:,} for {purpose}" for purpose, steps in cell.extra_steps.items()]
    return listed(parts or [""])


def lead_text(cell: RankedCell, terms: Terms) -> str:
    """Write a cell's lead over its reference with its interval, in the margin's unit if it can."""
    if cell.difference is None:
        return "–"
    has_gain = cell.gain is not None and (cell.gain_low is not None or cell.difference_low is None)
    if terms.margin_reward is None and has_gain:
        shares = (cell.gain, cell.gain_low, cell.gain_high)
        middle, *ends = (percent(share, signed=True) for share in shares if share is not None)
        return f"{middle} ({' to '.join(ends)})" if ends else middle
    decimals = fine_decimals(cell.difference, cell.difference_low, cell.difference_high)
    middle = number(cell.difference, decimals, signed=True)
    if cell.difference_low is None or cell.difference_high is None:
        return middle
    return f"{middle} ({bounds(cell.difference_low, cell.difference_high, decimals)})"


def title(
    outcome: Standing, chosen: RankedCell | None, ranking: Sequence[RankedCell], going: bool
) -> str:
    """Give the answer in one line."""
    if chosen:
        steps = f"{share_text(chosen.hifi_share)} of the" if chosen.hifi_steps else "no"
        text = f"{name_of(chosen)} is no worse than pure HiFi, with {steps} HiFi steps"
        text += " after their common start" * chosen.unknown_start
    elif outcome == "worse":
        alone = all(cell.competes for cell in ranking)
        text = f"Every cheaper cell is worse than {'pure HiFi' if alone else 'the best pure HiFi'}"
    else:
        text = "The seeds cannot tell whether a cheaper cell is no worse than pure HiFi"
    return text + ", so far" * going


def evidence(chosen: RankedCell | None, ranking: Sequence[RankedCell], terms: Terms) -> list[str]:
    """Say what the answer rests on, and what it costs."""
    outsiders = [c for c in ranking if c.outcome == "no_worse" and not c.competes]
    if chosen is None:
        subject = "No competing cell" if outsiders else "No cell"
        return [f"{subject} is shown to lose less than {_margin(terms)}."]
    among = "competing " * any(c.hifi_steps < chosen.hifi_steps for c in outsiders)
    pure = _reference_of(chosen, ranking)
    assert chosen.p_no_worse is not None
    found = [
        f"It is the cheapest {among}cell that is shown to lose less than {_margin(terms)} "
        f"({p_value(chosen.p_no_worse)} over {count(chosen.n, 'paired seed')}).",
        f"It scores {reward(chosen.eval_reward.mean)} with {count(chosen.hifi_steps, 'HiFi step')},"
        f" and pure HiFi {reward(pure.eval_reward.mean)} with {pure.hifi_steps:,}.",
    ]
    if chosen.extra_steps:
        found.append(f"Its HiFi steps include {extra_text(chosen)}.")
    if starting := pure.extra_steps.get(STARTING):
        found.append(f"Those of pure HiFi include {starting:,} for {STARTING}.")
    if terms.hifi_step_seconds and chosen.train_seconds and pure.train_seconds:
        found.append(
            f"At {terms.hifi_step_seconds:g} s a HiFi step, a run would take "
            f"{duration(chosen.train_seconds)} in place of {duration(pure.train_seconds)}."
        )
    return found


def outlook(
    chosen: RankedCell | None,
    undecided: Sequence[RankedCell],
    nearest: RankedCell | None,
    terms: Terms,
    going: bool,
) -> list[str]:
    """Say which cheaper cells are still open, and what would settle one."""
    if not undecided:
        return []
    amount = count(len(undecided), "cheaper cell" if chosen else "cell")
    found = [f"{amount} cannot be told yet."]
    if nearest and nearest.more_seeds:
        seeds = count(nearest.more_seeds, "more seed")
        shown = "no worse" if nearest.looks_no_worse(terms) else "worse"
        found.append(
            f"A test needs {MIN_SEEDS} paired seeds, so add at least {seeds}."
            if nearest.n < MIN_SEEDS
            else f"About {seeds} would show that {name_of(nearest)} is {shown}, if they are like "
            "those so far."
        )
    elif not going:
        found.append(f"Even {MOST_SEEDS:,} seeds would hardly tell at this margin.")
    return found


def cautions(
    study: StudyResults, chosen: RankedCell | None, ranking: Sequence[RankedCell], terms: Terms
) -> list[str]:
    """List what a reader must know before acting on the answer."""
    found = []
    if chosen:
        key = CellKey(chosen.algorithm, chosen.lofi_percent, chosen.variant)
        if key in study.weak_cells:
            baseline = first_baseline_name(study)
            found.append(f"It is no better than {baseline}, so matching pure HiFi says little.")
        found += conduct_cautions(study, key)
    found.append(_unlike_learner_caution(study, ranking))
    near_zero = (c.gain_low is None and c.difference_low is not None for c in ranking)
    if terms.margin_reward is None and any(near_zero):
        found.append(
            "Pure HiFi's reward cannot be told from zero, so a share of it is hardly a margin. "
            "Give the margin in units of reward."
        )
    if lost := lost_runs(study):
        found.append(f"Left out for having no evaluation: {lost}. That can flatter a cell.")
    if study.spec and study.spec.final_policy == "best":
        found.append(CHOSEN_POLICY_NOTE)
    return list(filter(None, [*found, other_tasks_remark(study), *head_start_cautions(study)]))


def method(ranking: Sequence[RankedCell], terms: Terms) -> str:
    """Say how the ranking's verdicts and intervals are to be read."""
    tested = count(sum(cell.outcome != "reference" for cell in ranking), "cell")
    return (
        f"A cell is no worse if it loses less than {_margin(terms)}, and worse if it loses more. "
        f"The tests are paired by seed and allow for the {tested} tested: the chance of any wrong "
        f"verdict of one kind is {ALPHA:.0%} at most, if the differences are about normal. "
        f"Intervals are {1 - 2 * ALPHA:.0%}, for each cell alone."
    )


def _unlike_learner_caution(study: StudyResults, ranking: Sequence[RankedCell]) -> str:
    """A cell may owe its standing to settings that pure HiFi was not given."""
    names = dict.fromkeys(
        cell.variant
        for cell in ranking
        if cell.outcome == "no_worse"
        and not study.pure_hifi_of(Series(cell.algorithm, cell.variant))
    )
    if not names:
        return ""
    return (
        f"No pure HiFi was trained with the budget, learner and HiFi of {listed(list(names))}. One "
        "that was might score higher than the pure HiFi that stands in for it."
    )


def _margin(terms: Terms) -> str:
    if terms.margin_reward is None:
        return f"{terms.margin_percent:g}% of the size of pure HiFi's reward"
    return f"{terms.margin_reward:g} of reward against pure HiFi"


def _reference_of(cell: RankedCell, ranking: Sequence[RankedCell]) -> RankedCell:
    wanted = (cell.algorithm, 0, cell.reference_variant)
    return next(c for c in ranking if (c.algorithm, c.lofi_percent, c.variant) == wanted)
