"""The queue before a stage."""

import asyncio
import time

from lastword.data.values import Failure
from lastword.serving.gateway.batching import MAX_BATCH, MAX_WAITING, Batcher


def submit_all(batcher, jobs, seconds=60):
    return asyncio.gather(*(batcher.submit(job, time.monotonic() + seconds) for job in jobs))


def test_a_burst_is_batched_in_order_and_its_excess_is_shed():
    sizes = []

    async def double(batch):
        sizes.append(len(batch))
        return [2 * job for job in batch]

    async def burst():
        return await submit_all(Batcher("lm", double, 1), range(MAX_WAITING + 2))

    doubled = list(range(0, 2 * MAX_WAITING, 2))
    assert asyncio.run(burst()) == doubled + [Failure("lm_overloaded")] * 2
    assert max(sizes) == MAX_BATCH


def test_a_model_that_never_answers_in_time_gets_one_query_at_a_time():
    sizes = []

    async def stall_once(batch):
        sizes.append(len(batch))
        await asyncio.sleep(3600 if len(sizes) == 1 else 0)
        return batch

    async def stall_then_burst():
        batcher = Batcher("lm", stall_once, 1)
        assert await submit_all(batcher, [0], seconds=0.2) == [Failure("lm_timeout")]
        return await submit_all(batcher, range(8))

    assert asyncio.run(stall_then_burst()) == list(range(8))
    assert sizes[:2] == [1, 1]


def test_a_failed_call_fails_its_own_batch_only():
    async def refuse_bad(batch):
        if "bad" in batch:
            raise ConnectionError
        return batch

    async def good_bad_good():
        batcher = Batcher("lm", refuse_bad, 1)
        return [(await submit_all(batcher, [job]))[0] for job in ("good", "bad", "good")]

    assert asyncio.run(good_bad_good()) == ["good", Failure("lm_unavailable"), "good"]


def test_the_calls_that_are_out_follow_the_lanes_up_and_down():
    out, most = set(), []

    async def slow(batch):
        out.add(call := object())
        most[-1] = max(most[-1], len(out))
        await asyncio.sleep(0.01)
        out.remove(call)
        return batch

    async def scale():
        batcher = Batcher("lm", slow, 1)
        for lanes in (1, 3, 2):
            batcher.lanes = lanes
            most.append(0)
            await submit_all(batcher, range(5 * MAX_BATCH))

    asyncio.run(scale())
    assert most == [1, 3, 2]


def test_a_short_queue_is_not_shed_by_the_pace_of_a_lone_job():
    async def per_call(batch):
        await asyncio.sleep(0.2)
        return batch

    async def lone_then_burst(**options):
        batcher = Batcher("retrieval", per_call, 1, **options)
        await submit_all(batcher, [0])
        return await submit_all(batcher, range(MAX_BATCH), seconds=8)

    assert Failure("retrieval_overloaded") in asyncio.run(lone_then_burst())
    assert asyncio.run(lone_then_burst(least_queue=MAX_BATCH)) == list(range(MAX_BATCH))
