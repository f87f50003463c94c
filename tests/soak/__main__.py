"""Keeps one server busy with every kind of work, and fails on a wrong or lost answer, on growth, or on a process left.

It needs Linux. The seed fixes what each worker draws, but not how the workers interleave.
"""

import argparse
import asyncio
import collections
import contextlib
import os
import signal
import sys
import tempfile
import time
from pathlib import Path
from random import Random

import gauges
from home import Home
from mix import WEIGHTS, Mix
from server import Fault, Server

WORKERS = 48
# Seconds for a replaced upstream, or a guest that was cancelled, to be gone.
SETTLING = 1


async def perform(mix, kind, random, counts):
    try:
        was_done = await getattr(mix, kind)(random) is not False
    except Fault as fault:
        raise Fault(f"{kind}: {fault}") from None
    counts[kind] += was_done


async def work(mix, random, until, counts):
    while time.monotonic() < until:
        await perform(mix, random.choices(list(WEIGHTS), WEIGHTS.values())[0], random, counts)


async def run_rounds(mix, options, counts):
    """Gives a sample from the quiet after each round."""
    randoms = [Random(f"{options.seed}/{worker}") for worker in range(WORKERS)]
    # Compiling is off the clock, and every kind is done at least once.
    for kind in WEIGHTS:
        await perform(mix, kind, randoms[0], counts)
    rounds, samples = max(4, min(20, options.seconds // 5)), []
    for number in range(1, rounds + 1):
        until = time.monotonic() + options.seconds / rounds
        async with asyncio.TaskGroup() as workers:
            for random in randoms:
                workers.create_task(work(mix, random, until, counts))
        await mix.check_total()
        await asyncio.sleep(SETTLING)
        samples.append(gauges.sample(mix.server.process.pid))
        figures = ", ".join(f"{figure} {name}" for name, figure in samples[-1].items())
        print(f"round {number} of {rounds}: {counts.total()} done, {figures}", flush=True)
    return samples


def judge_growth(samples):
    print(f"\n{'':22}{'early':>9}{'late':>9}{'allowed':>9}")
    for name, early, late, allowed in gauges.compare(samples):
        print(f"{name:22}{early:9}{late:9}{allowed:9}")
        if late > allowed:
            yield f"{name} grew from {early} to {late}"


def messages(error):
    return (
        [it for inner in error.exceptions for it in messages(inner)] if hasattr(error, "exceptions") else [str(error)]
    )


async def soak(options, folder):
    """Gives the faults."""
    home = Home(folder, options.guests)
    server = await Server.start(options.binary.resolve(), folder)
    counts, faults = collections.Counter(), []
    try:
        async with asyncio.TaskGroup() as readers:
            readers.create_task(server.read_answers())
            readers.create_task(server.read_log())
            await server.greet()
            faults += judge_growth(await run_rounds(Mix(server, home), options, counts))
            await server.stop()
            await asyncio.sleep(2 * SETTLING)
            faults += [f"process {pid} is left" for pid in gauges.left_running()]
    except* Fault as group:
        faults += messages(group)
        print("The log ended with:", *server.log, sep="\n  ", file=sys.stderr)
    finally:
        for pid in gauges.left_running():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        await server.process.communicate()
    print("", *(f"{kind.replace('_', ' '):22}{count:9}" for kind, count in counts.items()), sep="\n")
    return faults


def main():
    parser = argparse.ArgumentParser(prog="python3 tests/soak", description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("guests", type=Path, help="the folder with probe.wasm and reach.wasm")
    parser.add_argument("seconds", type=int, nargs="?", default=600)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cache", type=Path, help="a compile cache to use, in place of an empty one")
    options = parser.parse_args()
    gauges.adopt_orphans()
    with tempfile.TemporaryDirectory(prefix="toolcrib-soak-") as folder:
        if options.cache:
            Path(folder, "cache").symlink_to(options.cache.resolve())
        faults = asyncio.run(soak(options, Path(folder)))
    print(f"\nseed {options.seed}: {'failed' if faults else 'passed'}", *faults, sep="\n  ")
    sys.exit(1 if faults else 0)


main()
