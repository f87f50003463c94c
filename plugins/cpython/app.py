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


def ask(method: str, subject: str, payload: str) -> str:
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
        tools.start_chain(payload)
        outcome = tools.wait(None).outcome
        if isinstance(outcome, Err):
            raise outcome
        return str(outcome.value)
    except Err as failure:
        error = failure.value
    raise script.ToolError(error.code, error.message, error.details and script.decode(error.details))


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
            return f'{{"value":{script.run(json.loads(request)["code"], script.Tools(ask))}}}'
        except BaseException as error:
            code, message, details = script.explain(error)
        raise Err(types.Error(code, message, script.encode(details)))


event_loop.install()
os.environ.clear()
sys.path.clear()
for stream in (sys.stdout, sys.stderr):
    stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
# A collection would otherwise write to every page of the snapshot, and each would have to be copied.
gc.collect()
gc.freeze()
