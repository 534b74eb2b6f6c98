"""Sets each cell against a pure HiFi, ranks them, and picks the cheapest that is no worse."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from mifi.analysis import inference
from mifi.analysis.cheapest import sentences
from mifi.analysis.cheapest.models import DEFAULT_TERMS, Cheapest, RankedCell, Terms
from mifi.analysis.cheapest.noninferiority import MOST_SEEDS, Contest, Standing, decide, t_bounds
from mifi.analysis.inference import ALPHA, MIN_SEEDS
from mifi.analysis.inputs import CellKey, Floats, RunResult, StudyResults
from mifi.analysis.models import Spread
from mifi.analysis.needs import CHOOSING, STARTING, extra_steps_of, starting_steps, unrecorded_steps
from mifi.analysis.remembering import remembered
from mifi.analysis.summary import awaits_evaluation, by_seed, hifi_steps_of, spread, spread_of

SMALLER_BUDGET = 0.95
"""Budgets that are nearer each other than this may differ only by their rounding."""
_ORDER = ("no_worse", "reference", "cannot_tell", "worse")


def find_cheapest(study: StudyResults, terms: Terms = DEFAULT_TERMS) -> Cheapest | None:
    """None until some cell and its pure HiFi both have an evaluation."""
    ranking = _rank(study, terms)
    rivals = [cell for cell in ranking if cell.competes and cell.outcome != "reference"]
    if not rivals:
        return None
    chosen = next((cell for cell in rivals if cell.outcome == "no_worse"), None)
    fewest = chosen.hifi_steps if chosen else math.inf
    undecided = [c for c in rivals if c.outcome == "cannot_tell" and c.hifi_steps < fewest]
    outcome: Standing = "no_worse" if chosen else "cannot_tell" if undecided else "worse"
    going = any(run.active and awaits_evaluation(run) for run in study.runs)
    nearest = None if going else _nearest_to_settle(undecided, terms)
    return Cheapest(
        **dict(terms),
        outcome=outcome,
        cell=chosen,
        more_seeds=nearest.more_seeds if nearest else None,
        title=sentences.title(outcome, chosen, ranking, going),
        sentence=" ".join(
            sentences.evidence(chosen, ranking, terms)
            + sentences.outlook(chosen, undecided, nearest, terms, going)
        ),
        cautions=sentences.cautions(study, chosen, ranking, terms),
        method=sentences.method(ranking, terms),
        error_rate=ALPHA,
        interval_confidence=1 - 2 * ALPHA,
        ranking=ranking,
    )


def _rank(study: StudyResults, terms: Terms) -> list[RankedCell]:
    cells = study.by_cell if study.spec else {}
    rewards = {key: r for key, runs in cells.items() if (r := spread_of(runs, "eval_reward"))}
    extra = {key: extra_steps_of(study, cells[key]) for key in rewards}
    steps = {
        key: (hifi_steps_of(cells[key]) or 0) + own.get(CHOOSING, 0) + own.get(STARTING, 0)
        for key, own in extra.items()
    }
    references = {key: pure for key, pure in _references(study, rewards) if pure in rewards}
    if not (tested := {key: pure for key, pure in references.items() if pure != key}):
        return []
    found, competing = (
        _test(study, tested, terms),
        _competing(study, references, rewards, steps, terms),
    )
    ranking = [
        RankedCell(
            **key._asdict(),
            **found.get(key, {"outcome": "reference", "n": rewards[key].n}),
            reference_variant=pure.variant,
            competes=key in competing,
            partial=any(map(awaits_evaluation, cells[key])),
            eval_reward=rewards[key],
            hifi_steps=steps[key],
            extra_steps=extra[key],
            unknown_start=starting_steps(study, key.variant) is None,
            hifi_share=steps[key] / max(steps[pure], 1),
            train_seconds=_train_seconds(study, cells[key], terms),
        )
        for key, pure in references.items()
    ]

    def place(cell: RankedCell) -> tuple[int, bool, int, float]:
        cost = cell.hifi_steps if cell.outcome == "no_worse" else 0
        return _ORDER.index(cell.outcome), not cell.competes, cost, -cell.eval_reward.mean

    return sorted(ranking, key=place)


def _references(study: StudyResults, keys: Iterable[CellKey]) -> Iterator[tuple[CellKey, CellKey]]:
    """Each cell with its own pure HiFi, or else its algorithm's first on its task.

    A pure HiFi with a smaller budget than that first one is a way to save steps like any other.
    """
    firsts = {
        (pure.algorithm, study.task_owner(pure.variant)): pure
        for pure in reversed(study.by_cell)
        if pure.lofi_percent == 0
    }
    for key in keys:
        if first := firsts.get((key.algorithm, study.task_owner(key.variant))):
            own = study.pure_hifi_of(key.series) or first
            budget, usual = (study.by_cell[pure][0].course.steps for pure in (own, first))
            yield key, first if budget < SMALLER_BUDGET * usual else own


def _test(
    study: StudyResults, references: Mapping[CellKey, CellKey], terms: Terms
) -> dict[CellKey, Mapping[str, Any]]:
    """The fields of each `RankedCell` that come from its paired seeds."""
    grid = by_seed(study, "eval_reward")
    rows = {series: row for row, series in enumerate(study.series)}
    own, pure = (
        grid[
            [rows[key.series] for key in keys],
            [study.splits.index(key.lofi_percent) for key in keys],
        ]
        for keys in (references.keys(), references.values())
    )
    return dict(zip(references, _contested(own, pure, *terms.margin), strict=True))


@remembered
def _contested(
    rewards: Floats, references: Floats, margin_share: float, margin_reward: float
) -> Sequence[Mapping[str, Any]]:
    """Both arrays are (cell, seed)."""
    pairs = zip(rewards, references, strict=True)
    contests = [Contest(own, pure, margin_share, margin_reward) for own, pure in pairs]
    decisions = decide(contests)
    # Settled cells leave the family, and those that are clearly worse count as about one.
    standings = [decision.standing for decision in decisions]
    level = ALPHA / max(standings.count("cannot_tell") + ("worse" in standings), 1)
    return [
        _estimates(contest)
        | {
            "outcome": decision.standing,
            "p_no_worse": decision.p_no_worse,
            "p_worse": decision.p_worse,
            "more_seeds": contest.seeds_to_settle(level) if is_open else None,
        }
        for contest, decision in zip(contests, decisions, strict=True)
        for is_open in [decision.standing == "cannot_tell"]
    ]


def _estimates(contest: Contest) -> dict[str, Any]:
    own, reference = contest.rewards[contest.paired], contest.reference[contest.paired]
    found: dict[str, Any] = {"n": (n := len(own))}
    if not n:
        return found
    differences, size = own - reference, reference * math.copysign(1, reference.sum())
    found["difference"] = differences.mean()
    found["gain"] = differences.mean() / size.mean() if size.mean() else None
    if n >= MIN_SEEDS and inference.varies(differences, abs(size).max()):
        critical = t_bounds(ALPHA)[min(n, MOST_SEEDS)]
        intervals = {
            "difference": inference.mean_interval(
                differences.mean(), differences.std(ddof=1), n, critical
            ),
            "gain": inference.ratio_interval(differences, size, critical),
        }
        for name, ends in intervals.items():
            found[f"{name}_low"], found[f"{name}_high"] = ends or (None, None)
    return found


def _competing(
    study: StudyResults,
    references: Mapping[CellKey, CellKey],
    rewards: Mapping[CellKey, Spread],
    steps: Mapping[CellKey, int],
    terms: Terms,
) -> set[CellKey]:
    """Matching a poor pure HiFi is no answer, so a cell must also come near the study's best."""
    on_one_scale = study.of_first_task().by_cell.keys() & references.keys()
    if not (pure := [key for key in references if key in on_one_scale and references[key] == key]):
        return set()
    best = max(pure, key=lambda key: (min(rewards[key].n, MIN_SEEDS), rewards[key].mean))
    share, reward = terms.margin
    least = rewards[best].mean - share * abs(rewards[best].mean) - reward
    # Steps that are not known can be left out only if they are the same for all.
    start_alike = len({study.head_starts.get(key.variant) for key in on_one_scale}) == 1
    return {
        key
        for key in on_one_scale
        if key in pure or start_alike or starting_steps(study, key.variant) is not None
        if rewards[references[key]].mean >= rewards[best].mean or rewards[key].mean >= least
        if key in pure or steps[key] < steps[best]
    }


def _train_seconds(study: StudyResults, runs: Sequence[RunResult], terms: Terms) -> float | None:
    def seconds(run: RunResult) -> float | None:
        if not (run.train_seconds and run.step_seconds and run.course.plan):
            return run.train_seconds
        hifi = run.course.plan.simulators[-1]
        training, cost = run.train_seconds, run.step_seconds.get(hifi, 0)
        if terms.hifi_step_seconds:
            cost = terms.hifi_step_seconds
            training = run.course.train_seconds({**run.step_seconds, hifi: cost}) or 0
        return training + sum(unrecorded_steps(study, run).values()) * cost

    found = spread(seconds(run) for run in runs if not awaits_evaluation(run))
    return found.mean if found else None


def _nearest_to_settle(undecided: Sequence[RankedCell], terms: Terms) -> RankedCell | None:
    """The one that needs the fewest seeds, among those that look no worse if there are any."""
    return min(
        (cell for cell in undecided if cell.more_seeds),
        key=lambda cell: (not cell.looks_no_worse(terms), cell.more_seeds, cell.hifi_steps),
        default=None,
    )
