"""Who yields to whom. The workers are rows, and each test acts for them."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from itertools import groupby
from types import SimpleNamespace

import pytest

from mifi.spec import parse_spec
from mifi.spec.placement import Gpus
from mifi_backend.features.library.editing import StudyChanges, edit_study
from mifi_backend.queue import control, roster, yielding
from mifi_backend.queue.leases import claim
from mifi_backend.queue.machine import GIB
from mifi_backend.queue.yielding import Offer
from mifi_backend.store.studies import lock_study
from mifi_backend.store.tables import JobKind, Queue, State
from mifi_worker.runtime.attempt import Attempt
from mifi_worker.runtime.link import Obstacle
from tests.jobs.test_planning import HUNGRY
from tests.support.jobs import join, launch, training_jobs, waits_for
from tests.support.lab import TINY

CHEAP = Offer(switch_seconds=1)
GPUS = Gpus(workers=1, host_memory_bytes=8 * GIB, memory_bytes=8 * GIB, flops_per_second=1e13)
WITH_GPU = {"gpu": True, "gpus": asdict(GPUS), "device": "GPU", "host": "graphic"}


def jobs(count):
    """The changes that give a study so many training jobs, however many workers there are."""
    return {"engine": "sb3", "lofi_percent": [0], "seeds": list(range(count))}


class Seat:
    def __init__(self, store, offer=CHEAP, **changes):
        self.store, self.worker, self.offer = store, join(store, **changes), offer
        self.lease = None

    @property
    def study_id(self):
        return self.lease and self.lease.study.id

    def take(self):
        if lease := claim(self.store, self.worker):
            lease.write(partial(yielding.post, self.offer))
        self.lease = lease
        return self

    def decides_to_yield(self):
        return yielding.seems_in_the_way(self.lease, self.offer) and self.lease.write(
            partial(yielding.decide_to_yield, self.offer)
        )

    def move_on(self, state=State.QUEUED):
        self.lease.write(lambda locked: locked.end_attempt(state))
        self.take()


class Fleet:
    """Training workers, beside one for short jobs that leaves its baselines waiting."""

    def __init__(self, store, pass_time):
        self.store, self.seats, self._pass_time = store, [], pass_time
        store.settings.lease_seconds = 1e6
        self.short = join(store, queue=Queue.SHORT)

    def add(self, count=1, **changes):
        seats = [Seat(self.store, **changes) for _ in range(count)]
        self.seats += [seat.take() for seat in seats]
        return seats[0]

    @property
    def shares(self):
        return Counter(seat.study_id for seat in self.seats)

    def settle(self, after_seconds=0):
        """Returns how many yields it took."""
        self._pass_time(after_seconds)
        yields = 0
        while leaving := [seat for seat in self.seats if seat.lease and seat.decides_to_yield()]:
            yields += len(leaving)
            assert yields < 20
            for seat in leaving:
                seat.move_on()
        return yields


@pytest.fixture
def fleet(sqlite_store, pass_time):
    return Fleet(sqlite_store, pass_time)


@pytest.fixture
def begin(fleet):
    return lambda count=1, **changes: launch(fleet.store, **jobs(count) | changes)


def test_of_workers_that_decide_at_once_only_as_many_yield_as_are_needed(store, pass_time):
    fleet, long = Fleet(store, pass_time), launch(store, **jobs(8))
    fleet.add(6)
    small = launch(store, **jobs(2))
    with ThreadPoolExecutor(6) as pool:
        decided = list(pool.map(Seat.decides_to_yield, fleet.seats))
    assert sum(decided) == 2
    for seat in [seat for seat, leaves in zip(fleet.seats, decided, strict=True) if leaves]:
        seat.move_on()
    assert (fleet.settle(3600), fleet.shares) == (0, {long: 4, small: 2})
    assert {(job.crashes, job.lost_workers) for job in training_jobs(store, long)} == {(0, 0)}


def test_equal_studies_share_the_workers_and_the_lowest_priority_yields_first(fleet, begin):
    first = begin(6)
    fleet.add(5)
    second = begin(6)
    assert (fleet.settle(), fleet.shares) == (2, {first: 3, second: 2})
    assert fleet.settle(3600) == 0

    urgent = begin(1, priority=5)
    assert (fleet.settle(), fleet.shares) == (1, {first: 2, second: 2, urgent: 1})
    edit_study(fleet.store, second, StudyChanges(priority=1))
    assert (fleet.settle(), fleet.shares) == (2, {second: 4, urgent: 1})
    begin(1, priority=-1)
    assert fleet.settle(3600) == 0


def test_no_worker_yields_for_a_job_that_a_free_one_will_take(fleet, begin):
    begin(2)
    fleet.add(2)
    join(fleet.store)
    begin(2, priority=1)
    assert fleet.settle() == 1


@pytest.mark.parametrize(("switch_seconds", "turn_minutes"), [(1, 10), (90, 30)])
def test_two_long_studies_take_turns_that_are_worth_their_reloads(
    fleet, begin, switch_seconds, turn_minutes
):
    begin()
    seat = fleet.add(offer=Offer(switch_seconds))
    begin()
    holders = []
    for _ in range(50):
        fleet.settle(121)
        holders.append(seat.study_id)
    *_, one, other, _ = (2 * len(list(turn)) for _, turn in groupby(holders))
    assert turn_minutes <= one == other <= turn_minutes + 2


def test_a_new_study_waits_for_one_short_turn_and_then_keeps_the_worker_between_its_jobs(
    fleet, begin
):
    long = begin()
    seat = fleet.add(offer=Offer(switch_seconds=90))
    small = begin(3)
    assert fleet.settle(0) == 0
    assert (fleet.settle(21), seat.study_id) == (1, small)
    for following in (small, small, long):
        seat.move_on(State.FINISHED)
        assert seat.study_id == following


def test_a_worker_yields_only_for_what_it_can_take(fleet, begin):
    store, own = fleet.store, begin(1)
    tied = fleet.add(study_id=own)
    long = begin(4)
    small = fleet.add(memory_bytes=GIB)
    large = fleet.add(plugins=["mine.py"])
    graphic = fleet.add(**WITH_GPU, memory_bytes=GIB)

    def taker(**changes):
        study_id = begin(priority=1, **changes)
        with store.write() as session:
            lock_study(session, study_id).plugins = ["mine.py"] * ("name" in changes)
        assert fleet.settle() == 1
        (seat,) = (seat for seat in fleet.seats if seat.study_id == study_id)
        seat.move_on(State.FINISHED)
        return seat

    assert taker(**HUNGRY) is large
    assert taker(device="gpu") is graphic
    assert taker(name="With a plug-in") is large
    assert (tied.study_id, small.study_id) == (own, long)


def test_a_job_that_cannot_yield_leaves_it_to_one_that_can(fleet, begin):
    low = begin(priority=-1)
    fleet.add(offer=Offer(hindrance="trains with the sb3 engine"))
    begin()
    fleet.add()
    urgent = begin(2, priority=1)
    assert (fleet.settle(3600), fleet.shares) == (1, {low: 1, urgent: 1})
    assert f"Study {low} does not yield, as it trains with" in waits_for(fleet.store, urgent - 1)


@pytest.mark.parametrize("cause", ["a round without end", "a full disk"])
def test_another_job_yields_in_place_of_one_whose_yield_is_stuck(fleet, begin, cause):
    begin(priority=-1)
    stuck = fleet.add()
    begin()
    other = fleet.add()
    urgent = begin(priority=1)
    attempt = Attempt(stuck.lease, SimpleNamespace(take_log=str), lambda: False)
    attempt.offer_worker(CHEAP)
    assert attempt.is_yielding
    attempt.withdraw_offer()  # as a call ends, just before the job does
    assert not other.decides_to_yield()
    if cause == "a full disk":
        attempt.report(Obstacle("Trained weights wait in memory.", OSError()))
    else:
        stuck.lease.write(partial(yielding.post, yielding.offer_to_discard(601)))
    assert "is saving its work" not in waits_for(fleet.store, urgent)
    assert other.decides_to_yield()
    other.move_on()
    assert other.study_id == urgent


def test_a_job_that_yielded_stays_on_its_type_of_processor_while_it_can(fleet, begin):
    long = begin()
    seat = fleet.add()
    begin(priority=1)
    fleet.settle()
    unlike = fleet.add(host="other", device="Another CPU")
    assert unlike.lease.job.kind == JobKind.BASELINE
    roster.forget(fleet.store, seat.worker.id)
    assert unlike.take().study_id == long


def test_no_worker_yields_for_a_study_whose_own_workers_are_starting(fleet, begin):
    begin()
    fleet.add()
    own = control.launch_study(fleet.store, parse_spec(TINY), local_workers=2, priority=1)
    assert (fleet.settle(30), training_jobs(fleet.store, own)) == (0, [])
    fleet.add(2, study_id=own, siblings=2)
    assert fleet.settle() == 1


def test_without_a_worker_for_short_jobs_a_training_worker_yields_for_a_check(fleet, begin):
    begin()
    seat = fleet.add()
    begin(task={"name": "gymnasium"}, high_fidelity="Pendulum-v1")
    assert fleet.settle(30) == 0
    roster.forget(fleet.store, fleet.short.id)
    assert (fleet.settle(), seat.lease.job.kind) == (1, JobKind.CHECK)


def test_long_baselines_take_turns_too(fleet, begin):
    roster.forget(fleet.store, fleet.short.id)
    begin(eval_episodes=5)
    seat = fleet.add(queue=Queue.SHORT)
    small = begin()
    assert (fleet.settle(21), seat.study_id) == (1, small)


def test_a_study_says_what_it_waits_for(fleet, begin):
    reason, long = partial(waits_for, fleet.store), begin()
    assert "No worker is online" in reason(long)
    seat = fleet.add()
    second, third, low = begin(), begin(), begin(priority=-2)
    assert reason(long) is None
    assert reason(second) == f"It is next, after the present turn of study {long}."
    assert reason(third) == (
        f"It waits for its turn, after study {second}. The workers are busy with study {long}."
    )
    assert reason(low).endswith("higher priority. This study has -2, and would share them at 0.")
    edit_study(fleet.store, third, StudyChanges(priority=1))
    assert seat.decides_to_yield()
    assert reason(third) == f"It is next: a job of study {long} is saving its work to make way."
    seat.move_on()
    assert reason(third) is None
    control.pause_study(fleet.store, low)
    assert reason(low) is None


def test_a_study_says_who_has_the_memory_that_it_waits_for(fleet):
    shared = {"memory_bytes": 4 * GIB, "memory_pool": "here"}
    first, second = (launch(fleet.store, **HUNGRY) for _ in range(2))
    fleet.add(study_id=first, **shared)
    fleet.add(study_id=second, **shared).move_on(State.FINISHED)  # its baselines
    assert waits_for(fleet.store, second).endswith(f"a job needs is in use by study {first}.")


def test_no_job_gives_up_more_than_ten_minutes_of_work(fleet, begin):
    long = begin()
    seat = fleet.add(offer=yielding.offer_to_discard(601))
    urgent = begin(priority=1)
    assert fleet.settle(3600) == 0
    assert "would lose over 10 minutes of work" in waits_for(fleet.store, urgent)
    assert seat.study_id == long
    seat.offer = yielding.offer_to_discard(599)
    assert (fleet.settle(), seat.study_id) == (1, urgent)
