"""What the server holds, as Linux's /proc gives it, and how far that may grow."""

import ctypes
import os
from pathlib import Path
from statistics import median_low

# The late figure may pass the early one by this part of it, and this much more. Pools and allocators keep some slack.
# Memory gets the most, since a sample may hold what large writes have freed. `IDLE_MARGIN_MIB` is the closer check.
MARGINS = {"resident MiB": (0.1, 64), "descriptors": (0, 4), "threads": (0, 8), "descendants": (0, 0)}
# At its peak, resident memory may pass `limits.total_memory` by this much, for the program, compiled code and the heap.
PEAK_OVERHEAD_MIB = 256
# Within so many seconds of being idle, the server gives back its pool's warm slots and its free heap.
RELEASE_SECONDS = 15
# Its anonymous memory may then pass what it was when idle after the warm-up by this much.
IDLE_MARGIN_MIB = 48
PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans():
    """Whatever outlives the server then stays a descendant of this process."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants(ancestor):
    """The state of each, by its ID."""
    children = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            state, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
        except OSError:
            continue
        children.setdefault(int(parent), {})[int(pid)] = state
    found, parents = {}, [ancestor]
    while parents:
        more = children.pop(parents.pop(), {})
        found |= more
        parents += more
    return found


def left_running():
    return [pid for pid, state in descendants(os.getpid()).items() if state != "Z"]


def read_status(pid: int) -> dict[str, str]:
    return dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())


def memory_mib(pid: int, field: str) -> int:
    """Of resident memory, `VmRSS` is all, `VmHWM` is the peak, and `RssAnon` is the part that no file backs."""
    kib = int(read_status(pid)[field].split()[0])
    return kib // 1024


def sample(pid):
    return {
        "resident MiB": memory_mib(pid, "VmRSS"),
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "threads": int(read_status(pid)["Threads"]),
        "descendants": len(descendants(pid)),
    }


def compare(samples):
    """Gives each figure's name, its medians in the second quarter and in the last, and the most that is allowed."""
    quarter = len(samples) // 4
    for name, (part, more) in MARGINS.items():
        figures = [it[name] for it in samples]
        early, late = median_low(figures[quarter : 2 * quarter]), median_low(figures[-quarter:])
        yield name, early, late, int(early * (1 + part)) + more
