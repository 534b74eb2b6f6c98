"""Results as CSV and LaTeX."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, zip_longest
from typing import get_args

from mifi.analysis.differences import variant_cautions
from mifi.analysis.gains import gains
from mifi.analysis.inference import ALPHA
from mifi.analysis.inputs import CellKey, StudyResults, key_of
from mifi.analysis.metrics import METRICS
from mifi.analysis.models import (
    Ablation,
    Baseline,
    Cell,
    Effect,
    Gain,
    Recovery,
    RecoveryOutcome,
    Spread,
)
from mifi.analysis.paper.latex import latex_escaped
from mifi.analysis.paper.tables import PaperTable
from mifi.analysis.remarks import (
    first_baseline_name,
    measured_time_remark,
    pairing_remark,
    step_notes,
    window_remark,
)
from mifi.analysis.summary import spread, summarise
from mifi.analysis.wording import (
    fine_decimals,
    latex_number,
    metric_decimals,
    series_name,
    size_of,
    time_unit,
)
from mifi.core.metrics import Metric

Value = str | int | float | None

RECOVERY_OUTCOMES = get_args(RecoveryOutcome)
PARTIAL_NOTE = (
    r" $^\dagger$Partial: $n$ counts the runs that have an evaluation, and some have none."
)
_PENALTY_NOTE = (
    r"$\Delta\bar{R}_\mathrm{S}$ is the raw step in training reward between the windows on either "
    "side of the switch."
)
_PAIRED_NOTE = r" $\Delta\bar{R}_\mathrm{P}$ takes out a reference's step on the same episodes."
_MEASURED_NOTE = (
    "The measured one is a run's mean share of the time of those that trained with it. "
)


def spreadsheet_safe(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return "'" + text if formula else text


def to_csv(columns: Sequence[str], rows: Iterable[Sequence[Value]]) -> str:
    """Write a table as CSV in which a spreadsheet runs no text as a formula."""
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(map(spreadsheet_safe, columns))
    writer.writerows(map(_csv_cell, row) for row in rows)
    return output.getvalue()


def _csv_cell(value: Value) -> Value:
    if isinstance(value, float):
        return f"{value:.10g}" if math.isfinite(value) else None
    return spreadsheet_safe(value) if isinstance(value, str) else value


def spread_values(spread: Spread | None) -> tuple[float | None, float | None, int]:
    """Give a spread's mean, standard deviation and count as the cells of a table."""
    return (spread.mean, spread.std, spread.n) if spread else (None, None, 0)


def spread_in(result: Cell | Baseline | None, name: str) -> Spread | None:
    """Give the spread of one of `METRICS`, or of one of the task's metrics."""
    if result is None:
        return None
    return getattr(result, name, None) if name in METRICS else result.metrics.get(name)


def baseline_value(baseline: Baseline | None, name: str) -> float | None:
    """Give a baseline's mean of a measure, or None if it has none."""
    return spread_values(spread_in(baseline, name))[0]


def results_csv(study: StudyResults) -> str:
    """Every metric of every cell, beside those of the baselines on its task."""
    names = dict.fromkeys(name for own in study.baselines.values() for name in own)
    baselines = {variant: study.baselines_of(variant) for variant in study.variants}
    first = [m.name for m in study.metrics.values() if m.shown == "with_reward"]
    last = [m.name for m in study.metrics.values() if m.name not in first and m.in_training]
    later = [name for name in study.metrics if name not in first + last]
    of_gain = {"gain": "gain"} | {f"gain_{part}": part for part in ("low", "high", "n", "method")}

    def row(cell: Cell, gain: Gain | None) -> dict[str, Value]:
        def spreads(*measures: str) -> dict[str, Value]:
            return {k: v for m in measures for k, v in _columns(m, spread_in(cell, m)).items()}

        def of_baselines(*measures: str) -> dict[str, Value]:
            own = baselines[cell.variant]
            return {f"{n}_{m}": baseline_value(own.get(n), m) for n in names for m in measures}

        return {
            **{name: getattr(cell, name) for name in ("algorithm", "lofi_percent", "variant")},
            "runs": len(cell.run_ids),
            "hifi_steps": cell.hifi_steps,
            "eval_reward_iqm": cell.eval_reward_iqm,
            **spreads("eval_reward", *first, "transfer_penalty", "train_seconds"),
            **_recovery_columns("", cell.recovery),
            **{column: getattr(gain, name, None) for column, name in of_gain.items()},
            "probability_of_improvement": gain.probability_of_improvement if gain else None,
            **spreads("fidelity_gap", *later),
            **of_baselines("eval_reward", *first, *later),
            **spreads("paired_penalty"),
            **_recovery_columns("paired_", cell.paired_recovery),
            "beats_baseline": None if cell.beats_baseline is None else int(cell.beats_baseline),
            "study_wall_seconds": study.wall_seconds if study.spec else None,
            **spreads(*last),
            **of_baselines(*last),
            "clock_seconds": cell.clock_seconds,
        }

    rows = [row(cell, gain) for cell, gain in _with_gains(study)]
    return to_csv(list(rows[0]) if rows else [], (list(each.values()) for each in rows))


def _columns(name: str, spread: Spread | None) -> dict[str, Value]:
    parts = zip(("mean", "std", "n"), spread_values(spread), strict=True)
    return {f"{name}_{part}": value for part, value in parts}


def _recovery_columns(prefix: str, recovery: Recovery | None) -> dict[str, Value]:
    outcomes = {prefix + name: getattr(recovery, name, None) for name in RECOVERY_OUTCOMES}
    return _columns(f"{prefix}recovery", recovery.episodes if recovery else None) | outcomes


def results_latex(study: StudyResults) -> str:
    """The result table and, if there are figures for it, one of the task's metrics."""
    rows = _with_gains(study)
    cells = [cell for cell, _ in rows]
    longest = max((c.train_seconds.mean for c in cells if c.train_seconds), default=0)
    unit, unit_seconds = time_unit(longest)
    columns = _naming_columns(study, cells)
    if study.spec:
        columns[r"$\bar{R}_\mathrm{eval}$"] = _with_baselines(study, cells, "eval_reward")
    if mixes := not study.is_hifi_alone:
        if study.spec:
            columns[r"Gain (\%)"] = [_gain(gain) for _, gain in rows]
        if study.is_paired:
            paired_penalties = [cell.paired_penalty for cell in cells]
            columns[r"$\Delta\bar{R}_\mathrm{P}$"] = latex_column(paired_penalties)
        columns[r"$\Delta\bar{R}_\mathrm{S}$"] = latex_column([c.transfer_penalty for c in cells])
    if has_gaps := any(cell.fidelity_gap for cell in cells):
        columns["Gap"] = latex_column([cell.fidelity_gap for cell in cells])
    if has_measured := any(cell.clock_seconds for cell in cells):
        measured_times = [spread([cell.clock_seconds]) for cell in cells]
        columns[rf"Measured $T_\mathrm{{train}}$ ({unit})"] = latex_column(
            measured_times, unit_seconds
        )
    times = latex_column([cell.train_seconds for cell in cells], unit_seconds, bool(study.spec))
    if not study.trained_elsewhere:
        columns[rf"{'Modelled' if study.spec else 'Logged'} $T_\mathrm{{train}}$ ({unit})"] = times

    over = r"as mean $\pm$ standard deviation over $n$ " + ("seeds." if study.spec else "runs.")
    weak = rf" $^\ddagger$No better than {latex_escaped(first_baseline_name(study))}."
    marks = PARTIAL_NOTE * any(cell.partial for cell in cells) + weak * bool(study.weak_cells)
    caption = f"Transfer penalty and logged training time, {over}"
    if study.trained_elsewhere:
        caption = f"Evaluation reward of one model that was trained elsewhere.{marks}"
    elif study.spec:
        of_gains = (
            rf"Gains over pure HiFi have {100 * (1 - ALPHA):g}\% intervals, simultaneous over each "
            "algorithm's splits. "
        )
        caption = (
            f"Evaluation reward{', fidelity gap' * has_gaps}{' and transfer penalty' * mixes}, "
            f"{over} {of_gains * mixes}Training time, in italics, is modelled for a run alone "
            f"from one timing of a step. {_MEASURED_NOTE * has_measured}"
            f"{measured_time_remark(study)}{marks}"
        )
    if windows := window_remark(study):
        paired = _PAIRED_NOTE * study.is_paired
        caption += f" {_PENALTY_NOTE}{paired} {pairing_remark(study)} {windows}"
    remarks = step_notes(study) + variant_cautions(study)
    cautions = "".join(f" {latex_escaped(remark)}" for remark in remarks)
    tables = [latex_table(study.name, caption + cautions, columns)]
    if measured := [m for m in study.metrics.values() if any(c.metrics[m.name] for c in cells)]:
        columns = _naming_columns(study, cells)
        for metric in measured:
            values = _with_baselines(study, cells, metric.name, metric)
            _add_column(columns, metric.heading, values)
        caption = f"The task's metrics in evaluation, {over}{marks}{cautions}"
        tables.append(latex_table(study.name, caption, columns))
    return "\n".join(tables)


def effects_csv(ablation: Ablation) -> str:
    """Write the effects of all variants as CSV, with a row for each effect."""
    effects = (effect for answer in ablation.answers for effect in answer.effects)
    return to_csv(list(Effect.model_fields), (list(dict(e).values()) for e in effects))


def effects_latex(study: StudyResults, ablation: Ablation) -> str:
    """A table of the effects on rewards, and one of those on the task's metrics."""
    shown = dict.fromkeys(measure for answer in ablation.answers for measure in answer.measures)
    tables = [_effects_table(study, ablation, [m for m in shown if m not in study.metrics])]
    if metrics := [name for name in study.metrics if name in shown]:
        tables.append(_effects_table(study, ablation, metrics))
    return "\n".join(tables)


def _effects_table(study: StudyResults, ablation: Ablation, measures: Sequence[str]) -> str:
    rows: dict[CellKey, dict[str, Effect]] = {}
    for answer in ablation.answers:
        for effect in sorted(answer.effects, key=lambda effect: effect.lofi_percent):
            if effect.measure in measures:
                rows.setdefault(key_of(effect), {})[effect.measure] = effect
    columns: dict[str, Sequence[str]] = {
        "Variant": [latex_escaped(series_name(*key.series)) for key in rows],
        r"LoFi (\%)": [f"{key.lofi_percent:g}" for key in rows],
    }
    for measure in measures:
        values = [_effect(row.get(measure)) for row in rows.values()]
        _add_column(columns, study.measures[measure].label, values)
    caption = (
        rf"Each variant minus base, paired by seed, with {100 * ablation.confidence:g}\% intervals "
        "that are simultaneous over the splits, and the number of seeds."
    )
    changes = (change for answer in ablation.answers for change in answer.changes)
    remarks = dict.fromkeys([*ablation.notes, *(c.caution for c in changes if c.caution)])
    return latex_table(study.name, " ".join([caption, *map(latex_escaped, remarks)]), columns)


def latex_table(name: str, caption: str, columns: Mapping[str, Sequence[str]]) -> str:
    """For a document that loads `booktabs`. `name` is a user's text, and all else is LaTeX.

    A rule parts the first column's groups. A column that ends early is filled with dashes. The
    caption's first sentence stands above the table, and the rest beneath it.
    """
    title, stop, notes = caption.partition(". ")
    rows = list(zip_longest(*columns.values(), fillvalue="--"))
    groups = [list(group) for _, group in groupby(rows, key=lambda row: row[0])]
    alignment = "l" + "r" * (len(columns) - 1)
    heading = f"{latex_escaped(name)}. {title}{stop}".strip()
    return PaperTable(heading, notes, list(columns), groups, alignment, naming_columns=2).latex()


def _add_column(columns: dict[str, Sequence[str]], heading: str, values: Sequence[str]) -> None:
    """Under a user's text, which another column may have too."""
    key = latex_escaped(heading)
    while key in columns:
        key += "{}"
    columns[key] = values


def _with_gains(study: StudyResults) -> list[tuple[Cell, Gain | None]]:
    by_cell = {key_of(gain): gain for gain in gains(study)}
    return [(cell, by_cell.get(key_of(cell))) for cell in summarise(study)]


def _naming_columns(study: StudyResults, cells: Sequence[Cell]) -> dict[str, Sequence[str]]:
    """The baselines' rows follow the cells'."""
    names = [(cell.algorithm, cell.variant) for cell in cells]
    names += [(name, owner) for owner, own in study.baselines.items() for name in own]
    return {
        "Algorithm": [latex_escaped(series_name(*name)) for name in names],
        r"LoFi (\%)": list(map(_split, cells)),
        "$n$": [_seeds(cell) if study.spec else str(len(cell.run_ids)) for cell in cells],
    }


def _with_baselines(
    study: StudyResults, cells: Sequence[Cell], name: str, metric: Metric | None = None
) -> list[str]:
    values = [baseline_value(b, name) for own in study.baselines.values() for b in own.values()]
    spreads = [spread_in(cell, name) for cell in cells] + [spread([value]) for value in values]
    return latex_column(spreads, 1 / metric.factor if metric else 1, metric=metric)


def _split(cell: Cell) -> str:
    weak = r"$^\ddagger$" * (cell.beats_baseline is False)
    return "--" if cell.lofi_percent is None else f"{cell.lofi_percent:g}{weak}"


def _seeds(cell: Cell) -> str:
    return str(cell.eval_reward.n if cell.eval_reward else 0) + r"$^\dagger$" * cell.partial


def latex_column(
    spreads: Sequence[Spread | None],
    unit: float = 1,
    modelled: bool = False,
    metric: Metric | None = None,
    least_decimals: int = 0,
) -> list[str]:
    """Write a column of mean ± standard deviation in LaTeX, all to the same decimals."""
    largest = max((size_of(s.mean, s.std) for s in spreads if s), default=0) / unit
    decimals = max(metric_decimals(metric, largest), least_decimals)

    def text(spread: Spread) -> str:
        std = "" if spread.std is None else rf" \pm {latex_number(spread.std / unit, decimals)}"
        mean = latex_number(spread.mean / unit, decimals)
        return rf"$\approx\mathit{{{mean}}}$" if modelled else f"${mean}{std}$"

    return [text(spread) if spread else "--" for spread in spreads]


def _gain(gain: Gain | None) -> str:
    return _interval(gain.gain, gain.low, gain.high, 100, 1) if gain else "--"


def _effect(effect: Effect | None) -> str:
    if effect is None:
        return "--"
    if effect.outcome == "same":
        return "same training"
    decimals = fine_decimals(effect.difference, effect.low, effect.high, scale=abs(effect.base))
    return f"{_interval(effect.difference, effect.low, effect.high, 1, decimals)} ({effect.n})"


def _interval(
    value: float, low: float | None, high: float | None, factor: float, decimals: int
) -> str:
    middle, *ends = (
        latex_number(factor * x, decimals, signed=True) for x in (value, low, high) if x is not None
    )
    return rf"${middle}\ [{', '.join(ends)}]$" if ends else f"${middle}$"
