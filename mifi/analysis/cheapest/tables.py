"""The ranking as text, CSV and LaTeX."""

from mifi.analysis.cheapest.models import Cheapest, RankedCell, Terms
from mifi.analysis.cheapest.noninferiority import MOST_SEEDS
from mifi.analysis.cheapest.sentences import extra_text, lead_text, name_of, share_text
from mifi.analysis.inference import MIN_SEEDS
from mifi.analysis.paper.latex import latex_escaped
from mifi.analysis.tables import Value, latex_table, to_csv
from mifi.analysis.wording import duration, fine_decimals, number, p_value

OUTSIDER_MARK = "§"
OUTSIDER_NOTE = (
    f"{OUTSIDER_MARK} Cannot be the answer: it has another task, saves no HiFi steps, or scores "
    "below the study's best pure HiFi, as its own does."
)
UNKNOWN_MARK = " + ?"
UNKNOWN_NOTE = (
    "A question mark stands for the HiFi steps of a model that was trained elsewhere, which shares "
    "and times leave out. Such a cell is not known to save any, unless all start from that model."
)
_VERDICTS = {
    "no_worse": "no worse",
    "reference": "pure HiFi",
    "cannot_tell": "cannot tell",
    "worse": "worse",
}


def ranking_text(cheapest: Cheapest) -> list[dict[str, str]]:
    """Write each cell's row, by heading. The first two columns are its verdict and its name."""
    cost = cheapest.hifi_step_seconds
    time = f"Time at {cost:g} s a HiFi step" if cost else "Modelled time"
    lead = f"Against pure HiFi ({cheapest.interval_confidence:.0%} interval)"
    decimals = fine_decimals(*(cell.eval_reward.mean for cell in cheapest.ranking))
    has_extra = any(cell.extra_steps for cell in cheapest.ranking)
    return [
        {
            "Verdict": _VERDICTS[cell.outcome],
            "Cell": name_of(cell) + f" {OUTSIDER_MARK}" * _is_outsider(cell),
            "HiFi steps": f"{cell.hifi_steps:,}" + UNKNOWN_MARK * cell.unknown_start,
            "Share": share_text(cell.hifi_share),
            "Reward": " ± ".join(number(part, decimals) for part in spread if part is not None),
            lead: lead_text(cell, cheapest),
            "p": _p_text(cell),
            "Seeds": str(cell.n) + " (partial)" * cell.partial,
            "More needed": _needed_text(cell),
            time: "–" if cell.train_seconds is None else f"≈ {duration(cell.train_seconds)}",
            **({"HiFi steps include": extra_text(cell) or "–"} if has_extra else {}),
        }
        for cell in cheapest.ranking
        for spread in [(cell.eval_reward.mean, cell.eval_reward.std)]
    ]


def ranking_notes(cheapest: Cheapest) -> list[str]:
    """Give what stands under the table."""
    has_outsiders = any(map(_is_outsider, cheapest.ranking))
    has_unknown = any(cell.unknown_start for cell in cheapest.ranking)
    return [cheapest.method, *[OUTSIDER_NOTE] * has_outsiders, *[UNKNOWN_NOTE] * has_unknown]


def ranking_csv(cheapest: Cheapest) -> str:
    """Write a row for each cell in the ranking's order, with the terms on which it was judged."""
    terms = cheapest.model_dump(include=set(Terms.model_fields))
    rows: list[dict[str, Value]] = [
        cell.model_dump(exclude={"eval_reward", "unknown_start"})
        | {"competes": int(cell.competes), "partial": int(cell.partial)}
        | {"extra_steps": sum(cell.extra_steps.values())}
        | {f"eval_reward_{part}": value for part, value in cell.eval_reward}
        | terms
        | {"unknown_start": int(cell.unknown_start)}
        for cell in cheapest.ranking
    ]
    return to_csv(list(rows[0]), (list(row.values()) for row in rows))


def ranking_latex(name: str, cheapest: Cheapest) -> str:
    """Write the ranking of the study of this name, under its answer."""
    rows = ranking_text(cheapest)
    columns = {latex_escaped(key): [latex_escaped(row[key]) for row in rows] for key in rows[0]}
    caption = " ".join([f"{cheapest.title}.", *cheapest.cautions, *ranking_notes(cheapest)])
    return latex_table(name, latex_escaped(caption), columns)


def _is_outsider(cell: RankedCell) -> bool:
    return not cell.competes and cell.outcome != "reference"


def _p_text(cell: RankedCell) -> str:
    """That of its verdict, or of the one that it is nearer to."""
    if cell.p_no_worse is None or cell.p_worse is None or cell.n < MIN_SEEDS:
        return "–"
    return p_value(min(cell.p_no_worse, cell.p_worse)).removeprefix("p ").removeprefix("= ")


def _needed_text(cell: RankedCell) -> str:
    if cell.outcome != "cannot_tell":
        return "–"
    if cell.more_seeds is None:
        return f"> {max(MOST_SEEDS - cell.n, 0):,}"
    return f"{'≥' if cell.n < MIN_SEEDS else '≈'} {cell.more_seeds:,}"
