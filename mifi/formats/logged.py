"""A training run as another tool logged it, and what the readers of such logs have in common."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, field_validator

from mifi.analysis.course import UNKNOWN_SIMULATOR
from mifi.core.fields import ANY_CASE, Count, Number, SpecModel, upper
from mifi.core.metrics import EFFECT_PREFIX, TAKEN_NAMES
from mifi.formats.delimited import Header, Table
from mifi.formats.numerals import Column, Floats
from mifi.formats.sources import Source, SourceFile, remark
from mifi.sector.metrics import METRICS
from mifi.spec import BASE_VARIANT
from mifi.spec.limits import MAX_SEED
from mifi.studies.imported.spec import LogFormat

LOGGED_SIMULATORS = ("lofi", "bluesky")
"""The simulators that a log may be known to be from."""
LOGGED_METRICS = tuple(each for each in METRICS if each.in_training)
"""The metrics that a log may have. BlueSky-Gym defines them as the sector does."""
Episodes = dict[str, NDArray[Any]]
"""`step` and `reward`, `seconds` where they are logged, and each metric by its name.

Steps and seconds are the run's, at the end of each episode.
"""
OWN_COLUMNS = ("step", "reward", "seconds")

NO_EPISODES = "No episodes under the header."
METRIC_COLUMNS = (
    Column("intrusion_steps", count=True, blanks=True, optional=True),
    Column("mean_drift_rad", blanks=True, optional=True),
    Column("total_intrusions", count=True, blanks=True, optional=True),
    Column("average_drift", blanks=True, optional=True),
)
_BLUESKY_GYMS = {"total_intrusions": "intrusion_steps", "average_drift": "mean_drift_rad"}
_NO_METRIC = re.compile(r"index|unnamed_\d+|time_?limit_?truncated")
"""What pandas and Gymnasium add to a table."""

_ALGORITHM = re.compile(
    r"(?<![a-z0-9])(a2c|ppo|ddpg|sac|td3|dqn|tqc|trpo|crossq)(?:_\d+$)?(?![a-z0-9])", re.IGNORECASE
)
_SEED = re.compile(r"(?<![a-z])seed[ _=-]?(\d{1,9})(?!\d)", re.IGNORECASE)
# The second is RL Zoo's `{env}_{number}`.
_REPEAT = re.compile(r"((?<![a-z])run[ _-]?|(?<=-v\d)_)\d+$", re.IGNORECASE)


class Labels(SpecModel):
    """What a run is, as far as that is known."""

    algorithm: Annotated[str | None, BeforeValidator(upper)] = Field(None, max_length=40)
    """Such as SAC. Any name will do."""
    lofi_percent: Annotated[Number, Field(ge=0, le=100)] | None = None
    """The split. It labels a run, and places no switch in a log that shows none."""
    seed: Annotated[Count, Field(ge=0, le=MAX_SEED)] | None = None

    @field_validator("algorithm")
    @classmethod
    def _check_algorithm(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"\w[\w .+-]*", name):
            raise ValueError("should be a name of letters and digits, such as SAC")
        return name


class Grouping(SpecModel):
    """Which files are one run, where their names and times do not tell."""

    monitors: Annotated[Literal["auto", "together", "apart"], ANY_CASE] = "auto"
    """Whether a folder's monitor files are one vectorised run, or a run each."""
    phases: str | None = Field(None, max_length=200)
    """What the paths of a run's LoFi and HiFi logs differ by, such as `lofi,hifi`."""

    @field_validator("phases")
    @classmethod
    def _check_phases(cls, given: str | None) -> str | None:
        if given is None:
            return None
        words = [word.strip().lower() for word in given.split(",")]
        if len(words) != 2 or len(set(words) - {""}) != 2:
            raise ValueError("should be the LoFi logs' word and the HiFi logs', such as lofi,hifi")
        return ",".join(words)


@dataclass(frozen=True)
class LoggedRun:
    """One run as another tool's logs give it: its episodes, and what is known about it."""

    format: LogFormat
    files: list[str]
    episodes: Episodes
    stated: Labels = field(default_factory=Labels)
    """The labels that the layout of its format states."""
    hinted: Labels = field(default_factory=Labels)
    """The labels that free names such as `ppo_seed3/` suggest. The user's own come first."""
    setting: tuple[str, ...] = ()
    """Words for what else may set it apart from other runs, such as its environment."""
    lofi_episodes: int = 0
    lofi_steps: int = 0
    simulator: str = UNKNOWN_SIMULATOR
    """That of all its episodes after the LoFi ones."""
    train_seconds: float | None = None
    evaluations: Episodes = field(default_factory=dict)
    """Those made during training: `step`, `reward`, `episodes` and `played_steps`."""

    @property
    def steps(self) -> int:
        """A run without episodes has come as far as its last evaluation."""
        return int((self.episodes if len(self.episodes["step"]) else self.evaluations)["step"][-1])

    @property
    def metric_names(self) -> list[str]:
        """The sector's come first, and then the others by name."""
        names = set(self.episodes) - set(OWN_COLUMNS)
        known = [metric.name for metric in LOGGED_METRICS if metric.name in names]
        return [*known, *sorted(names - set(known))]


@dataclass(frozen=True)
class Identity:
    """The algorithm, split, seed and variant of an imported run. None is unknown."""

    algorithm: str | None
    lofi_percent: float | None
    seed: int | None
    variant: str = BASE_VARIANT


@dataclass
class Reading:
    """A source that is being read, and what there is to tell its user."""

    source: Source
    grouping: Grouping = field(default_factory=Grouping)
    notices: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason, by file."""
    evaluations: dict[str, Episodes] = field(default_factory=dict)
    """By file."""

    def path_of(self, file: SourceFile) -> PurePosixPath:
        return self.source.folder / file.name

    def hints(self, file: SourceFile) -> Labels:
        """From the file's name and its folders within the source. Two that differ are none."""
        path = f"{self.source.folder.name}/{file.name}"
        algorithms = {name.upper() for name in _ALGORITHM.findall(path)}
        seeds = set(map(int, _SEED.findall(path)))
        return Labels(
            algorithm=algorithms.pop() if len(algorithms) == 1 else None,
            seed=seeds.pop() if len(seeds) == 1 else None,
        )


def setting_of(*names: str) -> tuple[str, ...]:
    """These folders and names, less what only tells the algorithm, the seed or the repeat."""
    bare = (
        _REPEAT.sub("", _SEED.sub("", _ALGORITHM.sub("", name)))
        for above, name in zip(("", *names), names, strict=False)
        if not (name.isdigit() and _ALGORITHM.fullmatch(above))
    )
    return tuple(dict.fromkeys(filter(None, (name.strip(" ._-").lower() for name in bare))))


def tells_repeat(word: str) -> bool:
    """Say whether a word is such as `seed3` or `run2`."""
    return bool(_SEED.search(word) or _REPEAT.search(word))


def folders_of(header: Header) -> tuple[str, ...]:
    """Give the names of the folders that lead to a log within its source."""
    return PurePosixPath(header.file.name).parent.parts


def counted_on(values: Floats, restarts: NDArray[np.bool_]) -> Floats:
    """A counter that is back at zero after each row that `restarts`, as if it had gone on."""
    earlier: Floats = np.concatenate([[0.0], np.cumsum(np.where(restarts, values[:-1], 0))])
    return values + earlier


def steps_of(table: Table, episode_column: str, notices: list[str]) -> Floats:
    """Its `timesteps`, counted on where a job that was started again has appended to the log."""
    steps, episodes = table.columns["timesteps"], table.columns[episode_column]
    stepped, advanced = np.diff(steps), np.diff(episodes)
    restarts = (episodes[1:] <= min(episodes[0], 1)) & ((advanced < 0) | (stepped < 0))
    if (disordered := ((stepped <= 0) | (advanced < 0)) & ~restarts).any():
        row = int(disordered.argmax()) + 1
        cause = (
            f"episode {episodes[row]:.0f} at step {steps[row]:.0f} follows episode "
            f"{episodes[row - 1]:.0f} at step {steps[row - 1]:.0f}; "
            "rows are repeated or out of order"
        )
        raise table.error(row, cause)
    if restarts.any():
        text = f"the counters start again ({restarts.sum()} in all); they were counted on"
        notices.append(table.remark(int(restarts.argmax()) + 1, text))
    if (gaps := advanced > 1).any():
        text = f"episode numbers are skipped ({(advanced[gaps] - 1).sum():,.0f} in all)"
        notices.append(table.remark(int(gaps.argmax()) + 1, text))
    return counted_on(steps, restarts & (stepped <= 0))


def metrics_of(table: Table, notices: list[str]) -> Episodes:
    """Every column of numbers that is a metric, under a name that an address can hold."""
    named = {c.name: table.columns[c.name] for c in METRIC_COLUMNS if c.name in table.columns}
    known = {name: values for name, values in named.items() if not np.isnan(values).all()}
    # Names follow from the titles alone, so that each means the same in all logs of a study.
    titles = set(table.header.further_titles.values())
    further = sorted(titles, key=lambda title: (title != _plain(title), title.lower(), title))
    columns, found, taken = known | table.further, Episodes(), set[str]()
    for title in (*known, *further):
        if _NO_METRIC.fullmatch(name := _plain(title)):
            continue
        if _BLUESKY_GYMS.get(name) not in (None, *taken):
            name = _BLUESKY_GYMS[name]
        is_shared = name in taken
        while name in {*taken, *TAKEN_NAMES, *OWN_COLUMNS} or name.startswith(EFFECT_PREFIX):
            name = f"log_{name}"
        taken.add(name)
        if title in columns and not np.isnan(columns[title]).all():
            found[name] = columns[title]
            if is_shared:
                text = f"{title:.60} is the metric {name}, as another column has its plain name"
                notices.append(remark(table.header.file.name, text))
    if not table.header.line and "" in table.header.titles:
        text = "its further columns were left out, as no header names them"
        notices.append(remark(table.header.file.name, text))
    return found


def _plain(title: str) -> str:
    return re.sub(r"\W+", "_", title.lower()).strip("_")[:60] or "unnamed"


def chained(parts: Sequence[Episodes]) -> Episodes:
    """One after the other. A metric that a part lacks is NaN there, and a clock is left out."""
    names = dict.fromkeys(name for part in parts for name in part)
    return {
        name: np.concatenate([part.get(name, np.full(len(part["step"]), np.nan)) for part in parts])
        for name in names
        if name != "seconds" or all(name in part for part in parts)
    }
