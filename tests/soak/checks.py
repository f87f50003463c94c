"""What counts as a right answer, also while something is changing."""

import asyncio
import time

from server import PATIENCE, Fault


def failure(result):
    """An error's limit, or else its code."""
    error = result.get("error", {})
    return error.get("details", {}).get("limit", error.get("code"))


def expect(result, value, field="structured"):
    if "error" in result or result.get(field) != value:
        raise Fault(f"expected {value!r:.200}, got {result!r:.1000}")


def expect_failure(result, *allowed):
    if failure(result) not in allowed:
        raise Fault(f"expected an error of {allowed}, got {result!r:.1000}")


class Changing:
    """Something that goes through numbered versions, one change at a time."""

    def __init__(self, write, read, shown=lambda version: version):
        self.write, self.read, self.shown = write, read, shown
        self.written = self.seen = 0

    async def change(self):
        if self.written != self.seen:
            return False
        self.written += 1
        self.write(self.written)
        deadline = time.monotonic() + PATIENCE
        while await self.check() != self.shown(self.written):
            if time.monotonic() > deadline:
                raise Fault(f"version {self.written} never took effect")
            await asyncio.sleep(0.05)
        self.seen = self.written
        return True

    async def check(self):
        """A call never fails for a reload, nor gets a version older than one that was seen before it began."""
        oldest = self.seen
        result = await self.read()
        allowed = [self.shown(version) for version in range(oldest, self.written + 1)]
        if result.get("structured") not in allowed:
            raise Fault(f"expected one of {allowed}, got {result!r:.1000}")
        return result["structured"]
