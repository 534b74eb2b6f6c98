"""Results as CSV and LaTeX."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from mifi.analysis.gains import gains
from mifi.analysis.inference import ALPHA
from mifi.analysis.inputs import StudyResults
from mifi.analysis.models import Cell, Gain, Spread
from mifi.analysis.summary import summarise
from mifi.analysis.wording import decimals_for, time_unit

Value = str | int | float | None

PARTIAL_NOTE = r" $^\dagger$Partial: some runs have no evaluation."
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def spreadsheet_safe(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return "'" + text if formula else text


def to_csv(columns: Sequence[str], rows: Iterable[Sequence[Value]]) -> str:
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(columns)
    writer.writerows(map(_csv_cell, row) for row in rows)
    return output.getvalue()


def _csv_cell(value: Value) -> Value:
    if isinstance(value, float):
        return f"{value:.10g}" if math.isfinite(value) else None
    return spreadsheet_safe(value) if isinstance(value, str) else value


def spread_values(spread: Spread | None) -> tuple[float | None, float | None, int]:
    return (spread.mean, spread.std, spread.n) if spread else (None, None, 0)


def results_csv(study: StudyResults) -> str:
    """Every metric of every cell."""
    spreads = ["eval_reward", "conflict_free_share", "transfer_penalty", "train_seconds"]
    recoveries = ["recovered", "not_recovered", "pending"]
    of_gain = ["gain", "low", "high", "n", "method", "probability_of_improvement"]
    columns = [
        *("algorithm", "lofi_percent", "variant", "runs", "hifi_steps", "eval_reward_iqm"),
        *(f"{name}_{part}" for name in [*spreads, "recovery"] for part in ("mean", "std", "n")),
        *recoveries,
        *("gain", "gain_low", "gain_high", "gain_n", "gain_method", "probability_of_improvement"),
    ]
    rows = [
        [
            *(cell.algorithm, cell.lofi_percent, cell.variant, len(cell.run_ids)),
            *(cell.hifi_steps, cell.eval_reward_iqm),
            *(value for name in spreads for value in spread_values(getattr(cell, name))),
            *spread_values(cell.recovery.episodes if cell.recovery else None),
            *(getattr(cell.recovery, name, None) for name in recoveries),
            *(getattr(gain, name, None) for name in of_gain),
        ]
        for cell, gain in _with_gains(study)
    ]
    return to_csv(columns, rows)


def results_latex(study: StudyResults) -> str:
    """The result table, for a document that loads `booktabs`."""
    rows = _with_gains(study)
    cells = [cell for cell, _ in rows]
    longest = max((c.train_seconds.mean for c in cells if c.train_seconds), default=0)
    unit, unit_seconds = time_unit(longest)
    columns: dict[str, Sequence[str]] = {
        "Algorithm": [cell.algorithm for cell in cells],
        r"LoFi (\%)": [f"{cell.lofi_percent:g}" for cell in cells],
        "$n$": [_seeds(cell) for cell in cells],
        r"$\bar{R}_\mathrm{eval}$": latex_column([cell.eval_reward for cell in cells]),
        r"Gain (\%)": [_gain(gain) for _, gain in rows],
        r"$\Delta\bar{R}_\mathrm{S}$": latex_column([cell.transfer_penalty for cell in cells]),
        rf"$T_\mathrm{{train}}$ ({unit})": latex_column(
            [c.train_seconds for c in cells], unit_seconds
        ),
    }
    caption = (
        "Evaluation reward, transfer penalty and "
        r"training time if run alone, as mean $\pm$ standard deviation over $n$ seeds. Gains over "
        rf"pure HiFi have {100 * (1 - ALPHA):g}\% intervals, simultaneous over each "
        "algorithm's splits."
    )
    if any(cell.partial for cell in cells):
        caption += PARTIAL_NOTE
    if any(cell.short_window for cell in cells):
        caption += " Some penalties use windows shorter than 100 episodes."
    return latex_table(study.spec.name, caption, columns)


def latex_table(name: str, caption: str, columns: Mapping[str, Sequence[str]]) -> str:
    """`name` is a user's text, and all else is LaTeX. A rule parts the first column's groups."""
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table*}",
        r"\centering\small",
        rf"\caption{{{name.translate(_LATEX_ESCAPES)}. {caption}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(columns) - 1)}}}",
        r"\toprule",
        " & ".join(columns) + r" \\",
    ]
    for _, group in groupby(zip(*columns.values(), strict=True), key=lambda row: row[0]):
        lines += [r"\midrule", *(" & ".join(row) + r" \\" for row in group)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table*}", ""])


def _with_gains(study: StudyResults) -> list[tuple[Cell, Gain | None]]:
    by_cell = {(gain.algorithm, gain.lofi_percent): gain for gain in gains(study)}
    return [(cell, by_cell.get((cell.algorithm, cell.lofi_percent))) for cell in summarise(study)]


def _seeds(cell: Cell) -> str:
    return str(cell.eval_reward.n if cell.eval_reward else 0) + r"$^\dagger$" * cell.partial


def latex_column(spreads: Sequence[Spread | None], unit: float = 1) -> list[str]:
    decimals = decimals_for(max((abs(s.mean) for s in spreads if s), default=0) / unit)

    def text(spread: Spread) -> str:
        std = "" if spread.std is None else rf" \pm {spread.std / unit:.{decimals}f}"
        return f"${spread.mean / unit:z.{decimals}f}{std}$"

    return [text(spread) if spread else "--" for spread in spreads]


def _gain(gain: Gain | None) -> str:
    if gain is None:
        return "--"
    if gain.low is None or gain.high is None:
        return f"${100 * gain.gain:+z.1f}$"
    return rf"${100 * gain.gain:+z.1f}\ [{100 * gain.low:+z.1f}, {100 * gain.high:+z.1f}]$"
