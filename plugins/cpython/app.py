"""The executor for Python: the component's exports, and `tools` on its imports."""

import gc
import json
import os
import random
import sys

from componentize_py_types import Err
from wit_world.imports import tools, types

import event_loop
import library  # noqa: F401
import script


def send_request(method: str, subject: str, payload: str) -> str:
    """Passes a request from the script's `tools` to the host, and gives the answer as JSON."""
    try:
        match method:
            case "call":
                return str(tools.call(subject, payload))
            case "search":
                return str(tools.search(subject, int(payload)))
            case "describe":
                return str(tools.describe(subject))
            case "namespaces":
                return json.dumps(tools.namespaces())
            case _:
                return run_chain(payload)
    except Err as failure:
        error = failure.value
    details = script.decode(error.details) if error.details else None
    raise script.ToolError(error.code, error.message, details)


def run_chain(steps: str) -> str:
    tools.start_chain(steps)
    outcome = tools.wait(None).outcome
    if isinstance(outcome, Err):
        raise outcome
    return str(outcome.value)


class Manifest:
    def get(self) -> str:
        requests = {"languages": ["python"], "tools": ["*"]}
        version = sys.version.split()[0]
        return json.dumps({"name": "cpython", "version": version, "description": "Runs Python", "requests": requests})


class Executor:
    def languages(self) -> list[str]:
        return [json.dumps({"name": "python"})]

    def execute(self, request: str) -> str:
        # Every instance starts from the same snapshot, and so from the same state of the generator.
        random.seed(int.from_bytes(os.urandom(16)))
        try:
            code = json.loads(request)["code"]
            value = script.run(code, script.Tools(send_request))
            return f'{{"value":{value}}}'
        except BaseException as error:
            failure = script.explain(error)
        raise Err(types.Error(failure.code, failure.message, script.encode(failure.details)))


# What follows runs once, in the build. Every instance starts from a snapshot of the memory that it leaves.
event_loop.install()
os.environ.clear()
sys.path.clear()
for stream in (sys.stdout, sys.stderr):
    stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
# A collection would otherwise write to every page of the snapshot, and each would have to be copied.
gc.collect()
gc.freeze()
