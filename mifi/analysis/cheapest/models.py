"""What a reader asks of the cheapest cell, and what they are told."""

from typing import Literal

from pydantic import Field

from mifi.analysis.cheapest.noninferiority import Standing
from mifi.analysis.models import Result, Spread


class Terms(Result):
    """What counts as no worse, and what a HiFi step costs."""

    margin_percent: float = Field(5, ge=0, le=100)
    """The loss that is accepted, as a share of the size of pure HiFi's reward."""
    margin_reward: float | None = Field(None, ge=0, le=1e15)
    """The same in units of reward, for rewards near zero. It replaces `margin_percent`."""
    hifi_step_seconds: float | None = Field(None, gt=0, le=1e9)
    """A HiFi step's cost, learning included, for the times. By default, the study's own."""

    @property
    def margin(self) -> tuple[float, float]:
        """As a share and as a reward, of which at most one is not zero."""
        if self.margin_reward is None:
            return self.margin_percent / 100, 0
        return 0, self.margin_reward

    @property
    def stated(self) -> dict[str, float]:
        """Those that are not the defaults."""
        return self.model_dump(exclude_defaults=True)


DEFAULT_TERMS = Terms()


class RankedCell(Result):
    """A cell against its pure HiFi, over the seeds that have both."""

    algorithm: str
    lofi_percent: float
    variant: str
    outcome: Standing | Literal["reference"]
    reference_variant: str
    """The variant whose runs of this algorithm at 0% LoFi it is set against."""
    competes: bool
    """It may be the answer: it has the first task, saves steps, and is near the best pure HiFi."""
    partial: bool
    n: int
    eval_reward: Spread
    hifi_steps: int
    """All that a run needed: its own, and any that chose its policy or trained its first one."""
    extra_steps: dict[str, int]
    """Those of them that were no steps of its HiFi episodes, by purpose."""
    unknown_start: bool = False
    """It started from a model that was trained elsewhere, whose HiFi steps cannot be counted."""
    hifi_share: float
    """Of its reference's HiFi steps."""
    train_seconds: float | None
    """Modelled for a run alone, with `hifi_step_seconds` if that is given."""
    difference: float | None = None
    """Null, like all that follows, for a reference and for a cell without a paired seed."""
    difference_low: float | None = None
    difference_high: float | None = None
    gain: float | None = None
    """The difference as a share of the size of the reference's reward."""
    gain_low: float | None = None
    """Null too where the reference's reward cannot be told from zero."""
    gain_high: float | None = None
    p_no_worse: float | None = None
    """One-sided and corrected for all the cells, like `p_worse`."""
    p_worse: float | None = None
    more_seeds: int | None = None
    """About how many would settle a `cannot_tell`. Null if it lies too near the margin."""

    def looks_no_worse(self, terms: Terms) -> bool:
        """Whether its mean lies within the margin, whatever the test says."""
        share, reward = terms.margin
        if self.gain is not None and share:
            return self.gain > -share
        return self.difference is not None and self.difference > -reward


class Cheapest(Terms):
    """The cell with the fewest HiFi steps among those that are no worse than pure HiFi."""

    outcome: Standing
    """`worse` if all competing cells are; `cannot_tell` if none is no worse, but some may be."""
    cell: RankedCell | None
    """Null unless the outcome is `no_worse`."""
    more_seeds: int | None
    """About how many would settle a cell that is cheaper still. Null while runs are to finish."""
    title: str
    sentence: str
    cautions: list[str]
    method: str
    error_rate: float
    """The chance of any wrong `no_worse`, and likewise of any wrong `worse`."""
    interval_confidence: float
    """Of each cell's intervals, which are for that cell alone."""
    ranking: list[RankedCell]
    """No worse, by HiFi steps; then the references, the undecided and the worse, by reward."""
