"""An asyncio loop for WebAssembly, where the usual one cannot make its sockets. This loop knows only timers."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVarTuple

Args = TypeVarTuple("Args")


class SleepingSelector:
    """A selector with no files to watch, which only sleeps until the next timer."""

    def select(self, timeout: float | None) -> list[object]:
        if timeout is None:
            raise RuntimeError("the code awaits something that nothing can finish")
        if timeout > 0:
            time.sleep(timeout)
        return []


class TimerLoop(asyncio.BaseEventLoop):
    _selector = SleepingSelector()

    def _process_events(self, events: list[object]) -> None:
        pass

    def _write_to_self(self) -> None:
        pass

    def run_in_executor(self, executor: Any, func: Callable[[*Args], Any], *args: *Args) -> "asyncio.Future[Any]":
        """There are no threads, so `asyncio.to_thread` runs its function in this one."""

        async def run() -> Any:
            return func(*args)

        return self.create_task(run())


def get_or_create_loop() -> asyncio.AbstractEventLoop:
    """Gives the current loop, and makes one if there is none, as Python did before 3.14."""
    try:
        return asyncio.events.get_event_loop()
    except RuntimeError:
        loop = TimerLoop()
        asyncio.set_event_loop(loop)
        return loop


def submit(pool: ThreadPoolExecutor, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Future[Any]:
    """Replaces `ThreadPoolExecutor.submit`. There are no threads, so the work is done at once."""
    future: Future[Any] = Future()
    try:
        future.set_result(function(*args, **keywords))
    except Exception as error:
        future.set_exception(error)
    return future


def install() -> None:
    ThreadPoolExecutor.submit = submit  # type: ignore[method-assign, assignment]
    asyncio.get_event_loop = get_or_create_loop
    asyncio.new_event_loop = TimerLoop
    asyncio.events.new_event_loop = TimerLoop
