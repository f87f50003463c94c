"""What the server holds, as Linux's /proc gives it, and how far that may grow."""

import ctypes
import os
from pathlib import Path
from statistics import median_low

# The late figure may pass the early one by this part of it, and this much more. Pools and allocators keep some slack.
MARGINS = {"resident MiB": (0.1, 32), "descriptors": (0, 4), "threads": (0, 8), "descendants": (0, 0)}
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


def sample(pid):
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return {
        "resident MiB": int(status["VmRSS"].split()[0]) // 1024,
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "threads": int(status["Threads"]),
        "descendants": len(descendants(pid)),
    }


def compare(samples):
    """Gives each figure's name, its medians in the second quarter and in the last, and the most that is allowed."""
    quarter = len(samples) // 4
    for name, (part, more) in MARGINS.items():
        figures = [it[name] for it in samples]
        early, late = median_low(figures[quarter : 2 * quarter]), median_low(figures[-quarter:])
        yield name, early, late, int(early * (1 + part)) + more
