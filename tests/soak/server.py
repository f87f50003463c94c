"""A server on stdio, with many requests in flight, each of which may be answered only once."""

import asyncio
import collections
import itertools
import os
from asyncio.subprocess import DEVNULL, PIPE
from pathlib import Path
from typing import Any

import exact_json

# Only an answer that is lost takes this many seconds.
PATIENCE = 120


class Fault(Exception):
    """The server did something that it must not."""


def environment(home: Path) -> dict[str, str]:
    return {**os.environ, "TOOLCRIB_HOME": str(home), "DOCKER_HOST": f"unix://{home}/no-docker.sock"}


class Server:
    def __init__(self, process, binary, home):
        self.process = process
        self.binary = binary
        self.home = home
        self.log = collections.deque(maxlen=20)
        self.ids = itertools.count(1)
        self.unanswered = {}

    @classmethod
    async def start(cls, binary, home):
        pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE, "limit": 1 << 26}
        process = await asyncio.create_subprocess_exec(binary, "serve", cwd=home, env=environment(home), **pipes)
        return cls(process, binary, home)

    async def read_answers(self):
        async for line in self.process.stdout:
            message = exact_json.loads(line)
            if "method" in message:
                continue
            if message.get("id") not in self.unanswered:
                raise Fault(f"an answer that is a second one, or to no request: {line[:500]}")
            answer = self.unanswered.pop(message["id"])
            if not answer.cancelled():
                answer.set_result(message)
        if not self.process.stdin.is_closing():
            raise Fault(f"the server ended by itself, with status {await self.process.wait()}")

    async def read_log(self):
        async for line in self.process.stderr:
            self.log.append(line.decode().rstrip()[:200])

    def write(self, **message):
        self.process.stdin.write(exact_json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def send(self, method, params):
        """Gives the request's ID, and its answer to come."""
        request = next(self.ids)
        self.unanswered[request] = asyncio.get_running_loop().create_future()
        self.write(id=request, method=method, params={**params, "_meta": {"progressToken": request}})
        return request, self.unanswered[request]

    async def request(self, method, params):
        _, answer = self.send(method, params)
        try:
            message = await asyncio.wait_for(answer, PATIENCE)
        except TimeoutError:
            raise Fault(f"no answer to {params}") from None
        if "result" not in message:
            raise Fault(f"{params} gave {message}")
        return message["result"]

    async def greet(self):
        client = {"name": "soak", "version": "1"}
        await self.request("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})
        self.write(method="notifications/initialized")

    async def meta(self, name, **arguments):
        return (await self.request("tools/call", {"name": name, "arguments": arguments}))["structuredContent"]

    async def run(self, tool_id, **args):
        return await self.meta("run_tool", tool_id=tool_id, args=args)

    async def run_in_second_process(self, tool_id: str, **args: object) -> Any:
        """Makes the call with `toolcrib call` on the server's home, and gives what `run` would."""
        command = [self.binary, "call", tool_id, exact_json.dumps(args), "--json"]
        process = await asyncio.create_subprocess_exec(
            *command, cwd=self.home, env=environment(self.home), stdin=DEVNULL, stdout=PIPE, stderr=PIPE
        )
        try:
            output, log = await asyncio.wait_for(process.communicate(), PATIENCE)
        except TimeoutError:
            raise Fault(f"`toolcrib call {tool_id}` did not end") from None
        # A call that fails has the status 1, and prints its error as the result.
        if process.returncode not in (0, 1) or not output:
            raise Fault(f"`toolcrib call {tool_id}` ended with status {process.returncode}: {log[-1000:]!r}")
        return exact_json.loads(output)

    async def cancel_after(self, seconds, name, **arguments):
        """Gives the result if it came in time. One may also cross the cancellation, and is then ignored."""
        request, answer = self.send("tools/call", {"name": name, "arguments": arguments})
        try:
            return (await asyncio.wait_for(answer, seconds))["result"]["structuredContent"]
        except TimeoutError:
            self.write(method="notifications/cancelled", params={"requestId": request})
            return None

    async def stop(self):
        self.process.stdin.close()
        try:
            status = await asyncio.wait_for(self.process.wait(), PATIENCE)
        except TimeoutError:
            raise Fault("the server did not exit when its stdin closed") from None
        if status != 0:
            raise Fault(f"the server exited with status {status}")
