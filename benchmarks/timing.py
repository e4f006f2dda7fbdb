"""Times nodgate and a floor in turns, on fresh inputs, and checks every outcome."""

import asyncio
import gc
import inspect
import itertools
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from benchmarks.inputs import Inputs

TIMES_THE_USUAL = 10
FEWEST_ROUNDS, PATIENCE_SECONDS = 5, 60
# Of the time and of the rounds, at the start.
WARM_UP_SHARE = 0.2


class WrongOutcome(Exception):
    pass


class Sizes(NamedTuple):
    """`unit` names a size, as in "{} card{s}". With no `usual`, there is no input that could grow."""

    unit: str = "none"
    small: int = 0
    usual: int | None = None

    def name(self, size: int) -> str:
        return self.unit.format(f"{size:,}", s="" if size == 1 else "s")

    @property
    def timed(self) -> tuple[int, ...]:
        return (self.small, self.usual * TIMES_THE_USUAL) if self.usual else (self.small,)


class Sample(NamedTuple):
    """Both sides are called with `given`, and both must return `wanted`."""

    given: Any
    wanted: Any


@dataclass
class Case:
    """Each function may be plain or async. Only `subject` and `floor` are timed."""

    name: str
    sizes: Sizes
    fresh: Callable[[Inputs, int], Any]
    subject: Callable[[Any], Any]
    floor: Callable[[Any], Any]
    floor_is: str
    # After each call, so that the next does not pay for its tail.
    tidy: Callable[[], Any] = lambda: None


class Figures(NamedTuple):
    input: str
    nodgate_ms: float
    floor_ms: float
    rounds: int

    @property
    def ratio(self) -> float:
        return self.nodgate_ms / self.floor_ms


class Row(NamedTuple):
    name: str
    floor_is: str
    figures: list[Figures]


class Bench:
    def __init__(self, seed: int, seconds: float) -> None:
        self.seed, self._seconds = seed, seconds
        self.rows: list[Row] = []

    def inputs(self, name: str) -> Inputs:
        """The same for one seed and name, whatever else runs."""
        return Inputs(f"{self.seed} {name}")

    async def compare(self, case: Case) -> None:
        # Or a collection would walk every library that this process has imported, at one side's cost.
        gc.collect()
        gc.freeze()
        print(f"  {case.name}", file=sys.stderr, flush=True)
        self.rows.append(Row(case.name, case.floor_is, [await self._figures(case, size) for size in case.sizes.timed]))

    async def _figures(self, case: Case, size: int) -> Figures:
        inputs, deadline = self.inputs(f"{case.name} {size}"), time.monotonic() + self._seconds
        times: dict[str, list[float]] = {"subject": [], "floor": []}
        for number in itertools.count():
            if number > FEWEST_ROUNDS and time.monotonic() > deadline:
                break
            async with asyncio.timeout(PATIENCE_SECONDS):
                sample = await _outcome(case.fresh(inputs, size))
                # Each goes first in every other round, so that drift and going second cost both alike.
                for side in sorted(times, reverse=number % 2 == 0):
                    times[side].append(await _milliseconds(case, side, sample))
                    await _outcome(case.tidy())
        warm_up = int(number * WARM_UP_SHARE)
        ours, floor = (statistics.median(each[warm_up:]) for each in times.values())
        return Figures(case.sizes.name(size), ours, floor, number - warm_up)


async def _milliseconds(case: Case, side: str, sample: Sample) -> float:
    call = getattr(case, side)
    began = time.perf_counter()
    outcome = await _outcome(call(sample.given))
    elapsed = time.perf_counter() - began
    if outcome != sample.wanted:
        raise WrongOutcome(f"{case.name}: the {side} gave {outcome!r:.2000}, not {sample.wanted!r:.500}")
    return elapsed * 1000


async def _outcome(result: Any) -> Any:
    return await result if inspect.isawaitable(result) else result
