"""The tables of studies, their results and their workers. Any change here needs a migration."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, BigInteger, Column, Index, UniqueConstraint
from sqlmodel import Field, SQLModel

from mifi.spec import BASE_VARIANT
from mifi.spec.base import RunLabels
from mifi_backend.store.columns import IDS_NEVER_REUSED, STORED_IN_KEY_ORDER, owner, text_of


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    EVALUATING = "evaluating"
    """Of runs only."""
    PAUSED = "paused"
    FINISHED = "finished"
    FAILED = "failed"
    CANCELLED = "cancelled"


ENDED = (State.FINISHED, State.FAILED, State.CANCELLED)


class JobKind(StrEnum):
    CHECK = "check"
    TRAIN = "train"
    BASELINE = "baseline"
    REPLAY = "replay"
    STRESS = "stress"
    COMPARISON = "comparison"


ON_REQUEST = (JobKind.REPLAY, JobKind.STRESS, JobKind.COMPARISON)
"""Jobs that no study needs. They leave its state and its wall time alone."""


class Queue(StrEnum):
    TRAIN = "train"
    SHORT = "short"


class Study(SQLModel, table=True):
    __table_args__ = IDS_NEVER_REUSED

    id: int = Field(default=None, primary_key=True)
    name: str
    spec: dict[str, Any] = Field(sa_type=JSON)
    """Fully resolved; `specs.stored_spec` opens it."""
    descriptions: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)
    """By variant, what a worker's check found out about the task. Empty if there was no check."""
    plugins: list[str] = Field(default_factory=list, sa_type=JSON)
    """The names of those that it was last checked with or, until then, launched with."""
    folder: str
    """Of its artifacts. It is random, so that stores may share a bucket."""
    state: State = text_of(State, default=State.QUEUED)
    pause_requested: bool = False
    failure: str | None = None
    revision: int = Field(default=0, sa_type=BigInteger)
    """Rises with every change that a page shows."""
    rewinds: int = 0
    """Rises whenever stored episodes are discarded."""
    created_at: datetime = Field(default=None)
    wall_seconds: float = 0.0
    """Time during which at least one of the jobs that it needs ran."""
    clocked_at: datetime | None = None
    """Up to when `wall_seconds` is counted; null while nothing runs."""
    earlier_seeds: int | None = None
    """While seeds that were added after its end are under way, how many it had before."""
    earlier_spec: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    """Until an extension has finished, the spec that a cancel goes back to."""
    tags: list[str] = Field(
        default_factory=list, sa_type=JSON, sa_column_kwargs={"server_default": "[]"}
    )
    notes: str = Field(default="", sa_column_kwargs={"server_default": ""})
    priority: int = Field(default=0, sa_column_kwargs={"server_default": "0"})
    """Higher goes first."""
    own_workers_due_at: datetime | None = None
    """Until then, no worker yields for it before those that `mifi run` starts are online."""


class Job(SQLModel, table=True):
    __table_args__ = (
        UniqueConstraint("study_id", "key"),
        Index(None, "state", "queue"),
        IDS_NEVER_REUSED,
    )

    id: int = Field(default=None, primary_key=True)
    study_id: int = owner("study", nullable=True, default=None)
    """Null for a comparison of simulators."""
    kind: JobKind = text_of(JobKind)
    queue: Queue = text_of(Queue)
    state: State = text_of(State, default=State.QUEUED)
    key: str | None = None
    """Names what a short job makes, so that it is made once."""
    request: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)
    weights_path: str | None = None
    """Of the policy that a replay or a stress test flies."""
    result_path: str | None = None
    memory_bytes: int = Field(default=0, sa_type=BigInteger)
    gpu_memory_bytes: int = Field(
        default=0, sa_type=BigInteger, sa_column_kwargs={"server_default": "0"}
    )
    """0 if it trains on the CPU. Once it has begun, it keeps that kind of device."""

    attempt: int = 0
    """Rises with each claim. A write for any other attempt is refused."""
    worker_id: str | None = None
    leased_until: datetime | None = None
    """While it is queued, the end of its rest after a crash."""
    crashes: int = 0
    """Attempts that crashed since the job last made lasting progress."""
    lost_workers: int = 0
    """Likewise, attempts whose worker fell silent and never came back."""
    failure: str | None = None
    log: str = ""
    provenance: list[dict[str, Any]] = Field(default_factory=list, sa_type=JSON)

    algorithm: str | None = None
    runs: int = 0
    steps: int = Field(default=0, sa_type=BigInteger)
    """Steps that it really simulates: a trunk that runs share counts once."""
    progress: float = 0.0
    """The share of `steps` that is done."""
    steps_per_second: float | None = None
    evaluation_seconds: float | None = None
    """Of one run."""

    def queue_again(self) -> None:
        """After a failure or a cancel, with all its tries before it."""
        self.state, self.failure, self.crashes, self.lost_workers = State.QUEUED, None, 0, 0


class JobCheckpoints(SQLModel, table=True):
    """Apart from the job's row, which is rewritten often: they may name thousands of files."""

    __tablename__ = "job_checkpoints"

    job_id: int = owner("job", primary_key=True)
    newest_first: list[dict[str, Any]] = Field(sa_type=JSON)


class Run(SQLModel, table=True):
    """A hierarchy run has its mode as `algorithm`, its generations as `episodes` and its
    performance as `eval_reward`."""

    __table_args__ = (
        UniqueConstraint("study_id", "algorithm", "lofi_percent", "seed", "variant"),
        IDS_NEVER_REUSED,
    )

    id: int = Field(default=None, primary_key=True)
    study_id: int = owner("study", nullable=True)
    """Null while an import writes the run."""
    job_id: int | None = Field(default=None, foreign_key="job.id", ondelete="SET NULL", index=True)
    """Null until a worker plans the study."""
    algorithm: str = Field(nullable=True)
    """Like the next two, null in an imported study whose logs do not say."""
    lofi_percent: float = Field(nullable=True)
    seed: int = Field(nullable=True)
    variant: str
    state: State = text_of(State, default=State.QUEUED)
    failure: str | None = None
    episodes: int = 0
    """Stored so far."""
    steps: int = Field(default=0, sa_type=BigInteger, sa_column_kwargs={"server_default": "0"})
    """Flown so far, those of open episodes included."""
    switch_weights_path: str | None = None
    switch_model_path: str | None = None
    weights_path: str | None = None
    model_path: str | None = None
    policy_step: int | None = Field(default=None, sa_type=BigInteger)
    """Its steps when it had the policy in those two files. Null for one of release 0.2.0."""
    eval_reward: float | None = None
    metrics: dict[str, float] = Field(default_factory=dict, sa_type=JSON)
    """The means of those of its task's that its evaluation measured, by name."""
    step_seconds: dict[str, float] = Field(default_factory=dict, sa_type=JSON)
    """Cost of a step in each simulator, for this run alone. Empty until it is evaluated."""
    calibration: dict[str, Any] | None = Field(
        default=None, sa_column=Column(JSON(none_as_null=True))
    )
    """A `Calibration`, which the runs of its seed share. It is stored before the run trains."""

    @classmethod
    def of(cls, study_id: int, run: RunLabels) -> "Run":
        labels = ("algorithm", "lofi_percent", "seed", "variant")
        return cls(study_id=study_id, **{name: getattr(run, name) for name in labels})


class Episode(SQLModel, table=True):
    """No foreign key: checking one slows ingest, and a cascade would hold the write lock long."""

    __table_args__ = STORED_IN_KEY_ORDER

    run_id: int = Field(primary_key=True)
    episode: int = Field(primary_key=True)
    reward: float
    step: int
    """The run's steps when this episode, and all before it, had ended."""
    length: int
    simulator: str | None
    metrics: bytes
    """The values of those that its run's record names; see `records.pack_metrics`."""


class RunRecord(SQLModel, table=True):
    """What a run has flown; see `records`."""

    __tablename__ = "run_record"

    run_id: int = owner("run", primary_key=True)
    metrics: list[str] = Field(sa_type=JSON)
    usage: list[dict[str, Any]] = Field(sa_type=JSON)
    """A `SimulatorUse` for each level of fidelity."""
    marks: bytes


class Generation(SQLModel, table=True):
    """The `Score` of a generation's best team. Like an episode, it has no foreign key."""

    __table_args__ = STORED_IN_KEY_ORDER

    run_id: int = Field(primary_key=True)
    generation: int = Field(primary_key=True)
    """Counted from 1."""
    performance: float
    violations: float
    delay: float
    unlanded: float
    hifi_calls: float
    lofi_calls: float
    clean_share: float


class Diagnostic(SQLModel, table=True):
    """The learner's state at evenly spaced rounds. What an algorithm lacks is null."""

    __table_args__ = STORED_IN_KEY_ORDER

    run_id: int = owner("run", primary_key=True)
    episode: int | None
    """The last that was stored by then."""
    step: int = Field(primary_key=True)
    actor_loss: float | None = None
    critic_loss: float | None = None
    ent_coef: float | None = None
    action_std: float | None = None
    steps_per_second: float | None = None
    """Of this run, in its cohort."""


class Validation(SQLModel, table=True):
    """The deterministic policy's means in high fidelity, after so many steps of training."""

    run_id: int = owner("run", primary_key=True)
    step: int = Field(primary_key=True)
    hifi_steps: int
    reward: float
    metrics: dict[str, float] = Field(sa_type=JSON)
    episodes: int
    played_steps: int = Field(sa_type=BigInteger)
    """Like `episodes` and `seconds`, the validation's own."""
    seconds: float


class CurveTile(SQLModel, table=True):
    """A metric over consecutive buckets of `width` episodes; see `tiles`."""

    __tablename__ = "curve_tile"

    run_id: int = owner("run", primary_key=True)
    width: int = Field(primary_key=True)
    metric: str = Field(primary_key=True)
    tile: int = Field(primary_key=True)
    means: bytes
    worst: bytes
    """Empty where a bucket is one episode."""
    missing: bytes | None = None
    """How many of each bucket's episodes lack the metric. Null if none does."""


class _AroundSwitch(SQLModel):
    run_id: int = owner("run", primary_key=True)
    before_mean: float
    after_mean: float
    before_episodes: int
    after_episodes: int
    short: bool
    recovery: str
    observed_episodes: int


class Transfer(_AroundSwitch, table=True):
    """Mean rewards on both sides of a run's switch; see `rollups`."""


class PairedTransfer(_AroundSwitch, table=True):
    """Likewise for its reward minus a reference's on the same scenarios; see `pairs`."""

    __tablename__ = "paired_transfer"


class Evaluation(SQLModel, table=True):
    run_id: int = owner("run", primary_key=True)
    scenarios: bytes
    """`scenarios.unpack` opens it. In a hierarchy study it is a `TeamEvaluation` as JSON."""


class Baseline(SQLModel, table=True):
    study_id: int = owner("study", primary_key=True)
    name: str = Field(primary_key=True)
    variant: str = Field(default=BASE_VARIANT, primary_key=True)
    """The first of the variants that have its task."""
    eval_reward: float
    scenarios: bytes
    fingerprint: str | None = Field(default=None, index=True)
    """Of all that decides its scores, code included. A study that needs the same one copies it."""


class FidelityGap(SQLModel, table=True):
    """The policy that left LoFi, flown on the same scenarios in both of its simulators."""

    __tablename__ = "fidelity_gap"

    run_id: int = owner("run", primary_key=True)
    lofi_reward: float
    hifi_reward: float
    gap: float
    """The mean of HiFi's reward minus LoFi's: negative is a dip."""
    standard_error: float | None = None
    """Of `gap`, across scenarios. Null if there is only one."""
    fingerprint: str | None = Field(default=None, index=True)


class StepCost(SQLModel, table=True):
    """Timed once and reused, so that timing noise is no difference between splits."""

    __tablename__ = "step_cost"

    study_id: int = owner("study", primary_key=True)
    algorithm: str = Field(primary_key=True)
    variant: str = Field(primary_key=True)
    device: str = Field(primary_key=True)
    step_seconds: dict[str, float] = Field(sa_type=JSON)


class Worker(SQLModel, table=True):
    id: str = Field(primary_key=True)
    host: str
    pid: int
    queue: Queue = text_of(Queue)
    study_id: int | None = None
    """The one study that it works on, if `mifi run` started it."""
    siblings: int = 1
    """Workers of its queue that were started together, itself included."""
    device: str
    gpu: bool = False
    """Whether it takes jobs that need a GPU."""
    gpus: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    """The `Gpus` among its siblings, which it knows before those have started."""
    memory_bytes: int = Field(sa_type=BigInteger)
    memory_pool: str | None = None
    """Names the memory that it shares with other workers, unless it was given its own."""
    plugins: list[str] = Field(
        default_factory=list, sa_type=JSON, sa_column_kwargs={"server_default": "[]"}
    )
    """The names of those that it lists."""
    declined: dict[str, str] = Field(default_factory=dict, sa_type=JSON)
    """By the id of each study that it leaves to others, the plug-ins that it lacks."""
    job_id: int | None = None
    warning: str | None = None
    """Why its job's work cannot be saved at present."""
    steps_per_second: float | None = None
    heartbeat_at: datetime = Field(default=None)
    online_until: datetime = Field(default=None)


class Trash(SQLModel, table=True):
    """Files and episodes to delete. The row outlives a crash during their deletion."""

    __table_args__ = IDS_NEVER_REUSED

    id: int = Field(default=None, primary_key=True)
    folder: str
    run_ids: list[int] = Field(default_factory=list, sa_type=JSON)
    due_at: datetime
