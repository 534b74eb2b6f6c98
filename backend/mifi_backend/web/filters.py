"""Values as the templates print them. A value that is not known yet is a dash."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Literal
from urllib.parse import urlencode

from markupsafe import Markup

from mifi.analysis import Cell, CellKey, Spread, wording
from mifi.analysis.inference import t_interval
from mifi.core.metrics import Metric
from mifi.spec import AnySpec, write_text
from mifi_backend.kinds.registry import STUDY_KINDS
from mifi_backend.results.models import Run, Study
from mifi_backend.results.text import UNKNOWN, emissions, energy, mass, modelled, scaled, size
from mifi_backend.store.tables import ENDED
from mifi_backend.web.spec_text import as_text


def spread(
    value: Spread, kind: Literal["reward", "percent", "count", "duration"] = "reward"
) -> str:
    if kind == "reward":
        return scaled(value, 1, wording.fine_decimals(value.mean, value.std), "")
    if kind == "duration":
        unit, length = wording.time_unit(value.mean)
        return scaled(value, 1 / length, 1, f" {unit}")
    return scaled(value, 100, 1, "%") if kind == "percent" else scaled(value, 1, 0, "")


def reading(
    value: Spread | float, metric: Metric, beside: Iterable[float] = (), scale: float = 0
) -> str:
    """Of one of a task's metrics. A small one keeps two digits, unless a larger is beside it."""
    is_share = metric.form == "share"
    size = wording.size_of(value.mean, value.std) if isinstance(value, Spread) else value
    if (decimals := metric.decimals) is None:
        decimals = 1 if is_share else wording.fine_decimals(size, *beside, scale=scale)
    return scaled(value, metric.factor, decimals, "%" * is_share)


def baseline_reading(value: Spread, metric: Metric, cells: Iterable[Cell]) -> str:
    """Its mean, which is shown as zero if it is mere rounding beside those of the cells."""
    scale = wording.scale_of(cell.metrics.get(metric.name) for cell in cells)
    return reading(value.mean, metric, scale=scale)


def rough(seconds: float) -> str:
    """A duration with no more precision than an estimate or a glance deserves."""
    unit, length = ("days", 86_400) if seconds >= 3 * 86_400 else wording.time_unit(seconds)
    return f"{wording.number(seconds / length, int(unit == 'h'))} {unit}"


def recovery(run: Run, metric: str) -> str:
    if (episodes := getattr(run, f"{metric}_episodes")) is not None:
        return wording.count(episodes, "episode")
    pending = "cut short" if run.state in ENDED else "not yet"
    return {"not_recovered": "not recovered", "pending": pending}.get(getattr(run, metric), UNKNOWN)


def cell_name(of: Cell | Run) -> str:
    return wording.cell_name(of.algorithm, of.lofi_percent, of.variant)


def cell_query(cell: Cell, with_variant: bool) -> str:
    """Chooses the cell's runs."""
    return _query(CellKey.of(cell.algorithm, cell.lofi_percent, cell.variant), bool(with_variant))


@lru_cache(maxsize=2048)
def _query(key: CellKey, with_variant: bool) -> str:
    chosen = {"algorithm": key.algorithm, "lofi_percent": as_text(key.lofi_percent)}
    return urlencode(chosen | ({"variant": key.variant} if with_variant else {}))


def interval(value: Spread) -> str:
    """Of its mean."""
    ends = t_interval(value)
    return wording.bounds(*ends, wording.fine_decimals(*ends)) if ends else UNKNOWN


def grid(study: Study) -> str:
    return STUDY_KINDS[study.spec.kind].grid(study.spec)


def is_imported(study: Study) -> bool:
    return STUDY_KINDS[study.spec.kind].launch is None


def is_trained_elsewhere(study: Study) -> bool:
    return (launch := STUDY_KINDS[study.spec.kind].launch) is not None and not launch.trains


def progress(study: Study) -> str:
    done = study.progress
    if is_imported(study):
        return f"{wording.count(done.runs, 'run')}, {wording.count(done.episodes, 'episode')}"
    finished = sum(runs for state, runs in done.runs_by_state.items() if state == "finished")
    parts = [f"{finished:,} of {wording.count(done.runs, 'run')} finished"]
    if study.state in ("queued", "running") and study.spec.needs_check:
        parts.append("a worker checks it first")
    elif study.state in ("queued", "running", "paused") and not is_trained_elsewhere(study):
        parts.append(f"{int(100 * done.fraction)}% trained")
    if done.seconds_left is not None:
        parts.append(f"about {rough(done.seconds_left)} left")
    elif done.wall_seconds:
        parts.append(f"{rough(done.wall_seconds)} of wall time")
    return " · ".join(parts)


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def ticks(text: str) -> Markup:
    """Sets what stands between backticks as code, unless one is unpaired. So does dom.js."""
    parts = enumerate([text] if text.count("`") % 2 else text.split("`"))
    return Markup().join(Markup("<code>%s</code>") % part if i % 2 else part for i, part in parts)


def yaml(spec: AnySpec) -> str:
    return write_text(spec.values_in_use())


def _or_unknown(show: Callable[..., str]) -> Callable[..., str]:
    def show_known(value: Any, *arguments: Any) -> str:
        return UNKNOWN if value is None else show(value, *arguments)

    return show_known


_FILTERS: dict[str, Callable[..., str]] = {
    **{
        f.__name__: f
        for f in (cell_name, cell_query, emissions, energy, interval, modelled, reading, size)
    },
    "baseline_reading": baseline_reading,
    "count": lambda amount: wording.number(amount, 0),
    "counted": wording.count,
    "duration": wording.duration,
    "effect_size": wording.effect_size,
    "gain": lambda share: wording.percent(share, signed=True),
    "mass": mass,
    "number": wording.number,
    "p_value": lambda p: wording.p_value(p).removeprefix("p ").removeprefix("= "),
    "percent": wording.percent,
    "reward": wording.reward,
    "text": as_text,
    **{f.__name__: f for f in (grid, moment, progress, recovery, rough, spread, ticks, yaml)},
}
for _kind in STUDY_KINDS.values():
    _FILTERS |= _kind.template_filters
FILTERS = {name: _or_unknown(show) for name, show in _FILTERS.items()}
FILTERS |= {"series": wording.series_name, "split": wording.split_name}
