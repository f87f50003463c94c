"""Changes to the folder that the built-in `files` may write. The checks read the disk, and do not ask the server."""

import asyncio
import collections
import itertools
import stat
import time
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from server import Fault, Server

EDITED_FILE = "lines.txt"
# There are more lines than edits under way, so that each edit has a line to itself.
LINES = 100
# No usual umask gives a new file this mode.
MODE = 0o640
# Large files stay on the disk until their round ends, so a round has only so many.
MAX_LARGE_FILES = 40
# Seconds for a write that was cancelled to be finished or undone.
CLEANUP_DEADLINE = 10


@dataclass
class LargeWrite:
    path: Path
    before: bytes
    after: bytes
    was_answered: bool = False

    def outcome(self) -> str:
        if not self.path.exists():
            raise Fault(f"a large write removed {self.path.name}")
        check_mode(self.path)
        contents = self.path.read_bytes()
        if contents == self.after:
            return "answered" if self.was_answered else "cancelled and whole"
        if contents != self.before:
            sizes = f"{len(contents)} bytes, where the old has {len(self.before)} and the new {len(self.after)}"
            raise Fault(f"{self.path.name} is neither the old file nor the new: it has {sizes}")
        if self.was_answered:
            raise Fault(f"a write to {self.path.name} succeeded, but the file is as it was")
        return "cancelled and absent"


def create(path: Path, contents: bytes) -> None:
    path.write_bytes(contents)
    path.chmod(MODE)


def check_mode(path: Path) -> None:
    mode = stat.S_IMODE(path.stat().st_mode)
    if mode != MODE:
        raise Fault(f"the mode of {path.name} went from {MODE:04o} to {mode:04o}")


def expect_success(result: dict[str, Any]) -> None:
    if "error" in result:
        raise Fault(f"expected success, got {result!r:.1000}")


def large_text(random: Random) -> str:
    """Gives 1 to 4 MiB of text that shares no line with any other such text."""
    line = random.randbytes(32).hex() + "\n"
    return line * (random.randint(1 << 20, 4 << 20) // len(line))


def line_text(line: int, edits: int) -> str:
    return f"line {line} has had {edits} edits\n"


class GrantedFolder:
    def __init__(self, server: Server, path: Path) -> None:
        self.server = server
        self.path = path
        self.serial_numbers = itertools.count(1)
        self.edits_by_line = [0] * LINES
        self.free_lines = collections.deque(range(LINES))
        self.has_second_process = False
        self.large_writes: list[LargeWrite] = []
        self.outcomes: collections.Counter[str] = collections.Counter()
        create(path / EDITED_FILE, "".join(self.expected_lines()).encode())

    def expected_lines(self) -> list[str]:
        return [line_text(line, edits) for line, edits in enumerate(self.edits_by_line)]

    async def edit(self, *, in_second_process: bool = False) -> None:
        """Raises the count on one line. If the line's last edit was lost, this one fails to find its `old_text`."""
        line = self.free_lines.popleft()
        edits = self.edits_by_line[line]
        args = {"path": EDITED_FILE, "old_text": line_text(line, edits), "new_text": line_text(line, edits + 1)}
        if in_second_process:
            result = await self.server.run_in_second_process("files:edit", **args)
        else:
            result = await self.server.run("files:edit", **args)
        if "error" in result:
            raise Fault(f"an edit of {args['old_text']!r} failed, or the one before it was lost: {result!r:.1000}")
        self.edits_by_line[line] += 1
        self.free_lines.append(line)

    async def edit_in_two_processes(self) -> bool:
        """The server edits for as long as the second process runs, so that their edits are likely to meet."""
        if self.has_second_process:
            return False
        self.has_second_process = True
        async with asyncio.TaskGroup() as tasks:
            second_process = tasks.create_task(self.edit(in_second_process=True))
            while not second_process.done():
                await self.edit()
        self.has_second_process = False
        return True

    async def cancel_large_write(self, random: Random, *, append: bool) -> bool:
        """A cancelled write may still be under way when this returns, so `check_round` judges its file."""
        if len(self.large_writes) >= MAX_LARGE_FILES:
            return False
        name = f"{'appended' if append else 'replaced'}-{next(self.serial_numbers)}.txt"
        before = large_text(random)
        content = large_text(random)
        after = before + content if append else content
        write = LargeWrite(self.path / name, before.encode(), after.encode())
        create(write.path, write.before)
        self.large_writes.append(write)

        # The delay is from 1 ms to 1 s, with each power of ten as likely, to suit fast machines and slow ones.
        delay = 10 ** random.uniform(-3, 0)
        args = {"path": name, "content": content, "append": append}
        result = await self.server.cancel_after(delay, "run_tool", tool_id="files:write", args=args)
        if result is not None:
            expect_success(result)
            write.was_answered = True
        return True

    async def delete(self) -> None:
        """Deletes a file and then a whole tree. The neighbour of each has a name that starts the same, and must stay."""
        parent = self.path / f"deleting-{next(self.serial_numbers)}"
        (parent / "tree/branch").mkdir(parents=True)
        for name in ["file", "file-neighbour", "tree/leaf", "tree/branch/leaf", "tree-neighbour"]:
            create(parent / name, b"text")

        expect_success(await self.server.run("files:delete", path=f"{parent.name}/file"))
        expect_success(await self.server.run("files:delete", path=f"{parent.name}/tree", recursive=True))
        left = sorted(path.name for path in parent.glob("*"))
        if left != ["file-neighbour", "tree-neighbour"]:
            raise Fault(f"deleting `file` and `tree` should leave their two neighbours, but left {left}")

        expect_success(await self.server.run("files:delete", path=parent.name, recursive=True))
        if parent.exists():
            raise Fault(f"{parent.name} was deleted, but is still there")

    async def check_round(self) -> None:
        """Judges the files once the workers have stopped, and removes the large ones."""
        self.check_edits()
        self.outcomes.update(await self.wait_for_large_writes())
        for write in self.large_writes:
            write.path.unlink()
        self.large_writes.clear()

    async def wait_for_large_writes(self) -> list[str]:
        """Gives each write's outcome, once every file is whole and no temporary one is left."""
        deadline = time.monotonic() + CLEANUP_DEADLINE
        while True:
            try:
                self.check_no_stray_files()
                return [write.outcome() for write in self.large_writes]
            except Fault:
                if time.monotonic() > deadline:
                    raise
            await asyncio.sleep(0.2)

    def check_edits(self) -> None:
        path = self.path / EDITED_FILE
        check_mode(path)
        found_lines = path.read_text().splitlines(keepends=True)
        for expected, found in itertools.zip_longest(self.expected_lines(), found_lines):
            if found != expected:
                raise Fault(f"an edit was lost: {EDITED_FILE} has {found!r} in place of {expected!r}")

    def check_no_stray_files(self) -> None:
        expected = {self.path / EDITED_FILE} | {write.path for write in self.large_writes}
        strays = sorted(path.name for path in self.path.iterdir() if path not in expected)
        if strays:
            raise Fault(f"the granted folder has stray files: {strays}")
