import random
import threading
import time
import weakref
from collections import Counter
from dataclasses import replace

import pytest

from contract.errors import Cancelled
from tests.worker.client import eventually
from worker.engines.base import Control
from worker.engines.batcher import Batcher, BatchLimits

ONE_LANE = BatchLimits(most_size=40, least_size=20, call_size=5)


class Held:
    """Gives each item back, once the test lets it."""

    def __init__(self, answer=list):
        self.batches, self.entered, self.released = [], threading.Event(), threading.Event()
        self.answer = answer

    def __call__(self, items):
        self.batches.append(items)
        self.entered.set()
        self.released.wait()
        return self.answer(items)


def busy(model, first=(1,), batch_limits=ONE_LANE, size=lambda item: 10, control=None):
    """A batcher whose lane is held in its first batch, and that batch's future."""
    batcher = Batcher(model, batch_limits, size)
    future = batcher.submit(first, control or Control())
    model.entered.wait()
    return batcher, future


def test_waiting_jobs_share_a_batch_and_an_abandoned_one_leaves():
    batcher, many = busy(model := Held(), [1] * 100, control=(bulk := Control()))
    singles = [batcher.submit([item], Control()) for item in (2, 3, 4)]
    bulk.abandoned.set()
    model.released.set()
    assert [single.result() for single in singles] == [[2], [3], [4]]
    assert isinstance(many.exception(), Cancelled)
    assert model.batches == [[1, 1, 1, 1], [2, 3, 4]]


def test_one_item_does_not_wait_for_a_bulk_job_however_that_was_submitted():
    batcher, _ = busy(model := Held(), control=(bulk := Control()))
    for _ in range(50):
        batcher.submit([1, 1], bulk)
    batcher.submit([2], Control())
    model.released.set()
    batcher.close()
    assert 2 in model.batches[1]
    assert sum(map(len, model.batches)) == 102


def test_no_batch_is_over_the_limit_and_every_one_is_full_while_items_wait():
    batcher, _ = busy(model := Held(), batch_limits=BatchLimits(most_size=4), size=lambda item: 1)
    chance = random.Random(2)
    for count in [1, 4, *(chance.randint(1, 9) for _ in range(30))]:
        batcher.submit([1] * count, Control())
    model.released.set()
    batcher.close()
    assert {len(batch) for batch in model.batches[1:-1]} == {4}


def test_a_small_item_is_not_padded_to_the_size_of_a_large_one():
    batcher, _ = busy(model := Held(), size=int)
    for item in (4, 15, 3, 14):
        batcher.submit([item], Control())
    model.released.set()
    batcher.close()
    assert model.batches == [[1], [4, 3], [15, 14]]


def test_a_second_lane_starts_once_enough_is_waiting():
    batcher, _ = busy(model := Held(), batch_limits=replace(ONE_LANE, lanes=2))
    for item in (2, 3):
        batcher.submit([item], Control())
    eventually(lambda: len(model.batches) == 2)
    model.released.set()
    assert model.batches == [[1], [2, 3]]


def test_a_job_that_fails_does_not_take_its_batch_with_it():
    batcher, _ = busy(model := Held(lambda items: [12 // item for item in items]))
    jobs = [batcher.submit([item], Control()) for item in (2, 0, 3, 4)]
    model.released.set()
    assert isinstance(jobs.pop(1).exception(), ZeroDivisionError)
    assert [job.result() for job in jobs] == [[6], [4], [3]]
    assert model.batches[1] == [2, 0, 3, 4]


def test_running_out_of_memory_halves_this_batch_and_the_next():
    def fits_five(items):
        if len(items) > 5:
            raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return items

    (model := Held(fits_five)).released.set()
    batcher = Batcher(model, BatchLimits(most_size=16))
    assert batcher.submit(range(32), Control()).result() == list(range(32))
    sizes = list(map(len, model.batches))
    assert sizes[:7] == [16, 8, 4, 4, 8, 4, 4]
    assert max(sizes[7:]) <= 5

    model.answer = list
    batcher.submit(range(3000), Control()).result()
    assert max(map(len, model.batches[7:])) == 16


def test_an_item_that_no_memory_can_hold_fails_alone():
    def too_large(items):
        if 0 in items:
            raise MemoryError
        return items

    batcher, _ = busy(model := Held(too_large))
    large, small = (batcher.submit(items, Control()) for items in ([0, 5], [2]))
    model.released.set()
    assert isinstance(large.exception(), MemoryError)
    assert small.result() == [2]


def test_unfinished_items_stay_while_others_come_and_go():
    calls = Counter()

    def takes_as_many_calls(items):
        calls.update(items)
        return [item if calls[item] == item else None for item in items]

    batcher, slow = busy(
        model := Held(takes_as_many_calls), [5], BatchLimits(2), size=lambda item: 1
    )
    quick = [batcher.submit([item], Control()) for item in (1, 2)]
    model.released.set()
    assert [job.result() for job in (slow, *quick)] == [[5], [1], [2]]
    assert model.batches == [[5], [5, 1], [5, 2], [5, 2], [5]]


def test_an_unfinished_item_leaves_when_its_job_is_abandoned():
    model = Held(lambda items: [None] * len(items))
    batcher, endless = busy(model, control=(control := Control()))
    control.abandoned.set()
    model.released.set()
    assert isinstance(endless.exception(), Cancelled)
    batcher.close()
    assert model.batches == [[1]]


def test_cancelling_withdraws_the_items_that_wait():
    batcher, _ = busy(model := Held(), control=(control := Control()))
    needless, needed = batcher.submit([2], control), batcher.submit([3], control)
    needless.cancel()
    model.released.set()
    assert needed.result() == [3]
    assert model.batches == [[1], [3]]


@pytest.mark.parametrize("lanes", [1, 3])
def test_each_result_keeps_its_place_among_faults(lanes):
    def echo(items):
        time.sleep(0.001)
        return [item * item // item for item in items]

    batcher = Batcher(echo, replace(ONE_LANE, lanes=lanes), lambda item: 1 + item % 15)
    chance = random.Random(1)
    asked = [chance.sample(range(100), chance.randint(1, 30)) for _ in range(40)]
    answers = [batcher.submit(items, Control()) for items in asked]
    found = [None if answer.exception(60) else answer.result() for answer in answers]
    assert found == [None if 0 in items else items for items in asked]
    assert None in found


def test_closing_finishes_the_work_and_lets_go_of_the_model():
    batcher, done = busy(model := Held(), [1] * 100)
    held = weakref.ref(model)
    model.released.set()
    batcher.close()
    assert done.result(timeout=0) == [1] * 100
    del batcher, model
    assert held() is None
