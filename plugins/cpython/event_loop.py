"""An asyncio loop for WebAssembly, where the usual one cannot make its sockets. It knows only timers."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, TypeVarTuple

Args = TypeVarTuple("Args")


class Clock:
    """Stands in for a selector."""

    def select(self, timeout: float | None) -> list[object]:
        if timeout is None:
            raise RuntimeError("the code awaits something that nothing can finish")
        if timeout > 0:
            time.sleep(timeout)
        return []


class Loop(asyncio.BaseEventLoop):
    _selector = Clock()

    def _process_events(self, events: list[object]) -> None:
        pass

    def _write_to_self(self) -> None:
        pass

    def run_in_executor(self, executor: Any, func: Callable[[*Args], Any], *args: *Args) -> "asyncio.Future[Any]":
        """There are no threads, so `asyncio.to_thread` runs its function in this one."""

        async def run() -> Any:
            return func(*args)

        return self.create_task(run())


def install() -> None:
    asyncio.new_event_loop = asyncio.events.new_event_loop = Loop
