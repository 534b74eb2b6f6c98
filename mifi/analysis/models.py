"""What the analysis returns. Shares and gains are fractions, and no value is NaN."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, model_validator

Outcome = Literal["supported", "contradicted", "inconclusive"]
RecoveryOutcome = Literal["recovered", "not_recovered", "pending"]
EffectOutcome = Literal["higher", "lower", "undetected", "same", "untested"]


class Result(BaseModel):
    """The base of the analysis's results, which are frozen and hold only finite numbers."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class Spread(Result):
    """The mean, the standard deviation and the number of some values."""

    mean: float
    std: float | None
    """Sample standard deviation; null for one value, and for a figure that is modelled."""
    n: int


class HeadStart(Result):
    """A run whose weights other runs started from, and the training that had gone into them."""

    run_id: int
    name: str
    exists: bool
    """False if it was deleted, or is in the lab that an archive came from."""
    steps: int
    """With those of the weights that it started from itself. 0 if they are not known."""
    hifi_steps: int | None
    """Null if it was trained elsewhere."""

    @property
    def cost(self) -> str:
        """As part of a sentence."""
        steps = f"{self.steps:,} steps" if self.steps else "an unknown number of steps"
        return steps if self.hifi_steps is None else f"{steps}, {self.hifi_steps:,} of them in HiFi"


class Measured(BaseModel):
    """Has the task's `metrics`. Each is a field too, unless another field has its name."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _add_fields(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        taken, own = cls.model_fields, given.get("metrics", {})
        return {name: cls._as_field(own[name]) for name in own if name not in taken} | given

    @staticmethod
    def _as_field(value: Any) -> Any:
        return value


class Transfer(Result):
    """What the switch did to one run's training reward, or to its lead over a reference."""

    penalty: float
    """`after` minus `before`: negative is a dip."""
    before: float
    after: float
    before_episodes: int
    after_episodes: int
    short: bool
    """The run has less than a full window on one side of the switch."""
    recovery: RecoveryOutcome
    """`not_recovered` needs the whole budget to have been trained."""
    recovery_episodes: int | None
    """From the switch to the end of the first window that is back at `before`."""
    observed_episodes: int
    """Episodes after the switch that the search for recovery has covered."""


class Recovery(Result):
    """Recovery across the seeds of a cell."""

    episodes: Spread
    """A run that has not recovered counts with all the episodes it has had since the switch."""
    lower_bound: bool
    """Some run has not recovered, so the true mean is larger."""
    recovered: int
    not_recovered: int
    pending: int
    """Runs that have not recovered so far, and have not trained their whole budget."""


class Baseline(Result, Measured):
    """A reference that needs no training, on the evaluation's episodes."""

    label: str
    eval_reward: Spread
    """Across episodes, like its metrics: a baseline has no seeds."""
    metrics: dict[str, Spread | None]
    """As a field of its own, each is just its mean."""

    @staticmethod
    def _as_field(value: Any) -> Any:
        return value and dict(value)["mean"]


class Cell(Result, Measured):
    """One variant of one algorithm at one split, across seeds."""

    algorithm: str | None
    """Null, like `lofi_percent`, if an imported log does not say."""
    lofi_percent: float | None
    variant: str
    run_ids: list[int]
    partial: bool
    """Some run has no evaluation: it is unfinished, failed or cancelled."""
    beats_baseline: bool | None
    """Its mean evaluation reward is above the first baseline's. Null unless both are known."""
    eval_reward: Spread | None
    eval_reward_iqm: float | None
    metrics: dict[str, Spread | None]
    """The task's, in evaluation. Null where not measured."""
    paired_penalty: Spread | None
    transfer_penalty: Spread | None
    """The paper's raw figure."""
    fidelity_gap: Spread | None
    short_window: bool
    paired_recovery: Recovery | None
    recovery: Recovery | None
    train_seconds: Spread | None
    """Modelled, for a run alone; in an imported study, as logged."""
    clock_seconds: float | None
    """The mean of its trained runs. Seeds in one cohort share a clock, so it has no spread."""
    hifi_steps: int | None
    """In an imported study, the mean over the runs whose logs say."""


class Gain(Result):
    """A split against the same algorithm and variant at 0% LoFi, over the seeds that have both."""

    algorithm: str
    lofi_percent: float
    variant: str
    n: int
    gain: float
    low: float | None
    """Null, like `high`, when the seeds are too few or too alike to bound the gain."""
    high: float | None
    method: Literal["t", "bootstrap"]
    comparisons: int
    """How many gains the interval is simultaneous over."""
    significant: bool
    """The interval excludes zero, with enough seeds to say so."""
    beats_baseline: bool | None
    """As its cell's. If false, even a significant gain is no sign of a useful policy."""
    probability_of_improvement: float
    """Share of seeds in which the split beats pure HiFi; a tie counts half."""
    eval_reward_iqm: float


class Headline(Result):
    """The cell with the best mean evaluation reward, against its own pure HiFi."""

    algorithm: str | None
    lofi_percent: float | None
    """Null, like the HiFi steps saved, for a model that was trained elsewhere."""
    variant: str
    eval_reward: Spread
    gain: Gain | None
    """Its interval is simultaneous over all the cells that the best is picked from."""
    time_saved_seconds: float | None
    """Like its share, of the modelled time."""
    time_saved_share: float | None
    hifi_steps_saved: int | None
    hifi_steps_saved_share: float | None
    """Of pure HiFi's, with those behind `init_from`. Null if those are not known."""
    partial: bool
    left_out: list[str]
    """A sentence for each reason that kept a run or a better cell out of the choice."""
    cautions: list[str]
    """What the task's metrics say against the way in which this cell earns its reward, and what
    its savings leave out."""
    title: str
    sentence: str


class RankRow(Result):
    """One algorithm's rank after pure LoFi training and after pure HiFi training."""

    algorithm: str
    lofi_rank: float
    """Mean over seeds at 100% LoFi; 1 is best."""
    hifi_rank: float


class Ranks(Result):
    """How the algorithms rank in pure LoFi and pure HiFi, with Spearman's ρ between the two."""

    rows: list[RankRow]
    n: int
    rho: float | None
    """Null, like `p`, when one ranking is all ties."""
    p: float | None
    """Two-sided. It is exact for up to nine algorithms, and estimated for more."""
    note: str


class Finding(Result):
    """The outcome of one test of a hypothesis, for one algorithm or for all together."""

    algorithm: str | None
    outcome: Outcome
    effect: float | None
    p: float | None
    """Two-sided, and Holm-corrected where there is a finding per algorithm."""
    n: int
    sentence: str


class Verdict(Result):
    """What a study says about one hypothesis, with the findings behind it."""

    hypothesis: Literal["H1", "H2", "H3", "H4"]
    title: str
    claim: str
    test: str
    effect_label: str
    outcome: Outcome
    """Inconclusive unless all the findings agree."""
    outcome_without_weak_cells: Outcome | None = None
    """Without the cells that do not beat the first baseline; null if it uses none of them."""
    sentence: str
    findings: list[Finding]


class Statistics(Result):
    """A study's headline, gains, ranks and verdicts, with what to bear in mind about them."""

    partial: bool
    runs: int
    evaluated_runs: int
    confidence: float
    notes: list[str]
    cautions: list[str]
    """Cells that do not beat the first baseline, and what keeps variants from being compared."""
    headline: Headline | None
    """The best of the variants that share the first one's task."""
    gains: list[Gain]
    """Of every variant."""
    ranks: Ranks | None
    """Like the verdicts, of the first variant: `base`, if there is one."""
    verdicts: list[Verdict]
    variants: dict[str, "Statistics"]
    """Each variant as if it were a study of its own. Empty if there is only one."""


class Difference(Result):
    """A setting that differs between studies, or between a variant and `base`."""

    field: str
    values: list[str]
    """One for each study, in order."""
    caution: str | None
    """Which results this difference makes incomparable, if any."""


class Effect(Result):
    """A variant minus base, at one algorithm and split, over the seeds that have both."""

    algorithm: str
    lofi_percent: float
    variant: str
    measure: str
    n: int
    base: float
    """The mean of the measure in base, as `value` is in the variant."""
    value: float
    difference: float
    low: float | None
    """Null, like `high`, when there is nothing to test or the seeds cannot bound it."""
    high: float | None
    method: Literal["t", "bootstrap"]
    comparisons: int
    """How many splits the interval is simultaneous over."""
    outcome: EffectOutcome
    """`same` where the variant trains exactly as base does; `untested` for lack of seeds."""
    sentence: str


class VariantAnswer(Result):
    """What one variant changes against `base`, for one algorithm."""

    algorithm: str
    variant: str
    changes: list[Difference]
    """The settings that differ, each with base's value and then the variant's."""
    sentences: dict[str, str]
    """The answer over all splits."""
    measures: list[str]
    """The measures that pages show: all the task's metrics are among them if the task differs."""
    findings: list[str]
    """The sentences that pages lead with."""
    effects: list[Effect]
    """None of a measure that the variant's task defines in another way."""


class Ablation(Result):
    """What each of a study's variants changes against `base`."""

    partial: bool
    confidence: float
    notes: list[str]
    answers: list[VariantAnswer]
    """One for each algorithm of each variant other than base."""
