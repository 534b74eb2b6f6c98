"""A curriculum study in words."""

from collections.abc import Iterator, Sequence

from mifi.analysis.remarks import WEAK_MARK
from mifi.analysis.tables import spread_in
from mifi.analysis.wording import (
    count,
    digits,
    fine_decimals,
    listed,
    scale_of,
    series_name,
    split_name,
)
from mifi.spec import BASE_VARIANT, StudySpec
from mifi_backend.results.models import Run, SeedCalibration, Summary
from mifi_backend.results.text import TextTable, plain_spread


def grid(spec: StudySpec) -> str:
    budgets = sorted({spec.variant(name).budget_steps for name in spec.variant_names})
    steps_each = f"{budgets[0]:,}" + (f" to {budgets[-1]:,}" if len(budgets) > 1 else "")
    if any(spec.variant(name).schedule == "adaptive" for name in spec.variant_names):
        steps_each = f"at most {steps_each}"
    variants = f", with {count(len(spec.variants), 'variant')}" if spec.variants else ""
    if any("lofi_percent" in changes for changes in spec.variants.values()):
        variants += f" ({count(len(spec.runs()), 'run')} in all)"
    ends = listed([f"{steps:,}" for steps in spec.extended_at] or [""])
    return (
        f"{', '.join(spec.algorithms)} × {count(len(spec.lofi_percent), 'split')} × "
        f"{count(len(spec.seeds), 'seed')}{variants}, {steps_each} steps each"
        + f", extended at {ends}"
        * bool(ends)
    )


def run_text(run: Run) -> str:
    return f"{series_name(run.algorithm, run.variant)}, {split_name(run.lofi_percent)}"


def _mean(value: float, decimals: int | None = None, scale: float = 1) -> str:
    return digits(value, fine_decimals(value, scale=scale) if decimals is None else decimals)


def _fits(calibrations: Sequence[SeedCalibration]) -> TextTable:
    return TextTable(
        ["Variant", "Seed", "Fitted values", "Error before", "Error after"],
        [
            (
                own.variant,
                own.seed,
                fit.in_words,
                _mean(fit.error_before, 3),
                _mean(fit.error_after, 3),
            )
            for own in calibrations
            for fit in own.fits
        ],
    )


def summary_text(summary: Summary, imported: bool = False) -> Iterator[str | TextTable]:
    metrics = [metric for metric in summary.metrics if metric.shown == "with_reward"]
    decimals = {metric.name: metric.decimals for metric in metrics}
    columns: list[tuple[str, str, float]] = [("Raw penalty", "transfer_penalty", 1)]
    if not imported:
        penalties = [("Paired penalty", "paired_penalty", 1), *columns]
        columns = [
            ("Eval. reward", "eval_reward", 1),
            *((metric.heading, metric.name, metric.factor) for metric in metrics),
            *(penalties if any(cell.lofi_percent for cell in summary.cells) else ()),
        ]
    columns.append(("Logged s" if imported else "Modelled s", "train_seconds", 1))
    rows = [
        (
            series_name(cell.algorithm, cell.variant)
            + f" {WEAK_MARK}" * (cell.beats_baseline is False),
            "–" if cell.lofi_percent is None else f"{cell.lofi_percent:g}",
            len(cell.run_ids) if imported else cell.eval_reward.n if cell.eval_reward else 0,
            *(
                "≈ " * (name == "train_seconds" and not imported)
                + plain_spread(value, decimals.get(name), factor, 0 if name in decimals else 1)
                if (value := spread_in(cell, name))
                else "–"
                for _, name, factor in columns
            ),
        )
        for cell in summary.cells
    ]
    yield TextTable(["Algorithm", "LoFi %", "n", *(heading for heading, *_ in columns)], rows)
    for variant, baselines in {
        BASE_VARIANT: summary.baselines,
        **summary.variant_baselines,
    }.items():
        for name, baseline in baselines.items():
            means = [f"evaluation reward {_mean(baseline.eval_reward.mean)}"] + [
                f"{metric.heading} {_mean(metric.factor * value.mean, metric.decimals, scale)}"
                for metric in metrics
                for scale in [scale_of(spread_in(cell, metric.name) for cell in summary.cells)]
                if (value := baseline.metrics[metric.name])
            ]
            yield (f"Baseline `{series_name(name, variant)}`: {'; '.join(means)}.")
    if imported:
        yield ("Mean ± standard deviation over n runs. Logs hold no evaluation.")
    else:
        yield (
            "Mean ± standard deviation over n seeds. Training time is modelled, for a run alone."
        )
    if any(cell.beats_baseline is False for cell in summary.cells):
        yield (f"{WEAK_MARK} No better than its task's simplest baseline.")
    if summary.calibrations:
        yield "LoFi, fitted to HiFi. Errors are on held-out episodes, and * is an end of a range:"
        yield _fits(summary.calibrations)
    if summary.earlier_cells:
        yield "Before it was extended:"
        yield TextTable(
            ["Algorithm", "Steps", "LoFi %", "n", "Eval. reward"],
            [
                (
                    series_name(cell.algorithm, cell.variant),
                    f"{cell.steps:,}",
                    f"{cell.lofi_percent:g}",
                    len(cell.run_ids),
                    plain_spread(cell.eval_reward) if cell.eval_reward else "–",
                )
                for cell in summary.earlier_cells
            ],
        )
