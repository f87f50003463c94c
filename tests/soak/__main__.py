"""Keeps one server busy with every kind of work, and fails on a wrong or lost answer, on growth, or on a process left.

It also fails on a file that is damaged or stray, and on memory that passes its limit or is not given back.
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
from home import TOTAL_MEMORY_MIB, Home
from mix import WEIGHTS, Mix
from server import Fault, Server

WORKERS = 48
# Seconds for a replaced upstream, or a guest that was cancelled, to be gone.
SETTLING = 1


async def perform(mix, kind, random, counts):
    try:
        was_done = await getattr(mix, kind)(random) is not False
    except* Fault as group:
        raise Fault(f"{kind}: {'; '.join(messages(group))}") from None
    counts[kind] += was_done


async def work(mix, random, until, counts):
    while time.monotonic() < until:
        await perform(mix, random.choices(list(WEIGHTS), WEIGHTS.values())[0], random, counts)


async def warm_up(mix: Mix, random: Random, counts: collections.Counter[str]) -> int:
    """Does every kind once, which keeps compiling off the clock. Gives the idle server's anonymous memory, in MiB."""
    for kind in WEIGHTS:
        await perform(mix, kind, random, counts)
    # Nothing shows when the server has given back all that it will, so it gets the whole time.
    await asyncio.sleep(gauges.RELEASE_SECONDS)
    return gauges.memory_mib(mix.server.process.pid, "RssAnon")


async def run_rounds(mix, options, counts):
    """Gives a sample from the quiet after each round."""
    randoms = [Random(f"{options.seed}/{worker}") for worker in range(WORKERS)]
    rounds, samples = max(4, min(20, options.seconds // 5)), []
    for number in range(1, rounds + 1):
        await mix.large_scripts.run_too_many(randoms[0])
        until = time.monotonic() + options.seconds / rounds
        async with asyncio.TaskGroup() as workers:
            for random in randoms:
                workers.create_task(work(mix, random, until, counts))
        await mix.check_total()
        await asyncio.sleep(SETTLING)
        await mix.folder.check_round()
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


async def judge_memory(pid: int, idle: int) -> list[str]:
    """Waits for the server, whose load has ended, to give memory back. Gives the faults."""
    allowed_final = idle + gauges.IDLE_MARGIN_MIB
    # The server has been idle since the last round began to settle.
    deadline = time.monotonic() + gauges.RELEASE_SECONDS - SETTLING
    final = gauges.memory_mib(pid, "RssAnon")
    while final > allowed_final and time.monotonic() < deadline:
        await asyncio.sleep(0.2)
        final = gauges.memory_mib(pid, "RssAnon")
    allowed_peak = TOTAL_MEMORY_MIB + gauges.PEAK_OVERHEAD_MIB
    peak = gauges.memory_mib(pid, "VmHWM")

    print(f"\n{'':22}{'MiB':>9}{'allowed':>9}")
    print(f"{'idle, anonymous':22}{idle:9}")
    print(f"{'peak, resident':22}{peak:9}{allowed_peak:9}")
    print(f"{'final, anonymous':22}{final:9}{allowed_final:9}")

    faults = []
    if peak > allowed_peak:
        faults.append(f"resident memory reached {peak} MiB, where {allowed_peak} are allowed")
    if final > allowed_final:
        faults.append(f"the idle server holds {final} MiB of anonymous memory, and held {idle} after the warm-up")
    return faults


def print_outcomes(title: str, outcomes: collections.Counter[str]) -> None:
    figures = ", ".join(f"{count} {outcome}" for outcome, count in sorted(outcomes.items()))
    print(f"{title}: {figures or 'none'}")


def messages(error):
    return (
        [it for inner in error.exceptions for it in messages(inner)] if hasattr(error, "exceptions") else [str(error)]
    )


async def soak(options, folder):
    """Gives the faults."""
    home = Home(folder, options.guests)
    server = await Server.start(options.binary.resolve(), folder)
    mix = Mix(server, home)
    counts, faults = collections.Counter(), []
    try:
        async with asyncio.TaskGroup() as readers:
            readers.create_task(server.read_answers())
            readers.create_task(server.read_log())
            await server.greet()
            idle_memory = await warm_up(mix, Random(f"{options.seed}/warm-up"), counts)
            faults += judge_growth(await run_rounds(mix, options, counts))
            faults += await judge_memory(server.process.pid, idle_memory)
            await server.stop()
            await asyncio.sleep(2 * SETTLING)
            faults += [f"process {pid} is left" for pid in gauges.left_running()]
            mix.folder.check_no_stray_files()
            mix.large_scripts.check_some_ran()
    except* Fault as group:
        faults += messages(group)
        print("The log ended with:", *server.log, sep="\n  ", file=sys.stderr)
    finally:
        for pid in gauges.left_running():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        await server.process.communicate()
    print("", *(f"{kind.replace('_', ' '):22}{count:9}" for kind, count in counts.items()), sep="\n")
    print_outcomes("large writes", mix.folder.outcomes)
    print_outcomes("large scripts", mix.large_scripts.outcomes)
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
