"""The kinds of work. Each makes its requests and checks the answers. One that gives `False` had nothing to do."""

import asyncio
import time

import long_numbers
from checks import Changing, expect, expect_failure, failure
from granted_folder import GrantedFolder
from home import edition
from large_scripts import LargeScripts
from server import PATIENCE, Fault

# How often each kind is drawn, by the name of its method.
WEIGHTS: dict[str, int] = {}


def kind(weight):
    def register(method):
        WEIGHTS[method.__name__] = weight
        return method

    return register


def nonce(random):
    return f"n{random.randbytes(8).hex()}" * random.choice([1, 1, 1, 10, 500])


class Mix:
    def __init__(self, server, home):
        self.server = server
        self.folder = GrantedFolder(server, home.granted)
        self.large_scripts = LargeScripts(server)
        self.increments = self.sum_of_counts = 0
        self.crashes = self.recoveries = 0
        version = {"tool_id": "replaced:env", "select": "result.env.VERSION"}
        self.component = Changing(home.write_component, lambda: server.run("moving:sleep", ms=20), edition)
        self.settings = Changing(home.write_settings, lambda: server.run("moving:config"), lambda n: {"version": n})
        self.config = Changing(home.write_config, lambda: server.meta("run_tool", **version), lambda n: f"v{n}")

    @kind(200)
    async def plugin_call(self, random):
        value = nonce(random)
        expect(await self.server.run(random.choice(["probe:echo", "kept:echo", "tight:echo"]), value=value), value)

    @kind(150)
    async def upstream_call(self, random):
        args = {"value": nonce(random)}
        expect(await self.server.run(random.choice(["old:echo", "new:echo"]), **args), args)

    @kind(40)
    async def nested_calls(self, random):
        each = [{"value": nonce(random)} for _ in range(3)]
        expect(await self.server.run("reach:call_all", id="probe:echo", each=each), [it["value"] for it in each])

    @kind(60)
    async def chain(self, random):
        value = nonce(random)
        steps = [
            {"tool_id": "probe:echo", "args": {"value": value}},
            {"tool_id": "old:echo", "bind": {"passed": "previous"}},
            {"tool_id": "kept:echo", "bind": {"value": "previous.passed"}},
        ]
        expect(await self.server.meta("run_chain", steps=steps), value, "final")

    @kind(40)
    async def script(self, random):
        value = nonce(random)
        code = f"await Promise.all(['probe:echo', 'new:echo'].map(id => tools.call(id, {{value: '{value}'}})))"
        expect(await self.server.meta("execute_code", language="js", code=code), [value, {"value": value}], "value")

    @kind(5)
    async def numbers_in_calls(self, random):
        await long_numbers.check_calls(self.server, random)

    @kind(5)
    async def numbers_in_scripts(self, random):
        await long_numbers.check_scripts(self.server, random)

    @kind(1)
    async def hold_much_memory(self, random):
        return await self.large_scripts.run_few(random)

    @kind(30)
    async def edit_file(self, _):
        await self.folder.edit()

    @kind(1)
    async def edit_in_two_processes(self, _):
        return await self.folder.edit_in_two_processes()

    @kind(2)
    async def cancel_large_write(self, random):
        return await self.folder.cancel_large_write(random, append=False)

    @kind(1)
    async def cancel_large_append(self, random):
        return await self.folder.cancel_large_write(random, append=True)

    @kind(5)
    async def delete_files(self, _):
        await self.folder.delete()

    @kind(20)
    async def search(self, _):
        result = await self.server.meta("search_tools", query="narrate", namespace="probe", limit=1)
        if [tool["id"] for tool in result.get("tools", [])] != ["probe:narrate"]:
            raise Fault(f"a search gave {result}")

    @kind(40)
    async def increment(self, _):
        result = await self.server.run("reach:store", action="increment", key="total")
        if "error" in result:
            raise Fault(f"an increment gave {result}")
        self.increments += 1
        self.sum_of_counts += result["structured"]

    async def check_total(self):
        """Only while no increment is under way."""
        expect(await self.server.run("reach:store", action="get", key="total"), self.increments or None)
        if self.sum_of_counts != self.increments * (self.increments + 1) // 2:
            raise Fault("the increments did not each get a count of their own")

    @kind(6)
    async def reload_component(self, _):
        return await self.component.change()

    @kind(6)
    async def reload_settings(self, _):
        return await self.settings.change()

    @kind(2)
    async def reload_config(self, _):
        return await self.config.change()

    @kind(90)
    async def call_across_reloads(self, random):
        await random.choice([self.component, self.settings, self.config]).check()

    @kind(30)
    async def cancel_endless_call(self, random):
        name, arguments = random.choice(
            [
                ("run_tool", {"tool_id": "probe:spin"}),
                ("run_tool", {"tool_id": "probe:sleep", "args": {"ms": 3_600_000}}),
                ("run_tool", {"tool_id": "reach:call", "args": {"id": "new:hang"}}),
                ("run_chain", {"steps": [{"tool_id": "local:ping"}, {"tool_id": "old:hang"}]}),
                ("execute_code", {"language": "js", "code": "await tools.call('probe:sleep', {ms: 3600000})"}),
            ]
        )
        if result := await self.server.cancel_after(random.uniform(0, 0.1), name, **arguments):
            raise Fault(f"{arguments} should not end, but gave {result}")

    @kind(30)
    async def cancel_quick_call(self, random):
        args = {"value": nonce(random)}
        tool_id, value = random.choice(
            [("probe:echo", args["value"]), ("kept:echo", args["value"]), ("old:echo", args)]
        )
        if result := await self.server.cancel_after(random.uniform(0, 0.02), "run_tool", tool_id=tool_id, args=args):
            expect(result, value)

    @kind(2)
    async def crash_upstream(self, random):
        if self.crashes != self.recoveries:
            return False
        self.crashes += 1
        expect_failure(await self.server.run("fragile:crash"), "execution_failed")
        deadline = time.monotonic() + PATIENCE
        while await self.call_across_crashes(random):
            if time.monotonic() > deadline:
                raise Fault("an upstream that crashed never came back")
            await asyncio.sleep(0.05)
        self.recoveries += 1
        return True

    @kind(50)
    async def call_across_crashes(self, random):
        """Gives its error, which it may have only if it overlapped a crash."""
        args, recoveries = {"value": nonce(random)}, self.recoveries
        result = await self.server.run("fragile:echo", **args)
        if "error" in result and self.crashes > recoveries:
            expect_failure(result, "execution_failed", "no_backends")
        else:
            expect(result, args)
        return failure(result)

    @kind(20)
    async def panic(self, random):
        tool_id = random.choice(["probe:panic", "probe:exit", "kept:panic"])
        expect_failure(await self.server.run(tool_id), "execution_failed")

    @kind(5)
    async def spin(self, _):
        expect_failure(await self.server.run("hasty:spin"), "timeout")

    @kind(10)
    async def recurse(self, _):
        expect_failure(await self.server.run("tight:recurse"), "stack")

    @kind(10)
    async def allocate(self, _):
        expect_failure(await self.server.run("tight:allocate", mib=32), "memory")

    @kind(10)
    async def flood(self, random):
        tool_id, args = random.choice(
            [
                ("tight:print", {"line": "x" * 1000, "times": 1 << 60}),
                ("tight:produce", {"bytes": 1 << 20}),
                ("tight:narrate", {"words": ["x" * 1000] * 100}),
            ]
        )
        expect_failure(await self.server.meta("run_tool", tool_id=tool_id, args=args, stream=True), "output")
