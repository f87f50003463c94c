"""Scripts that each hold much memory for a moment."""

import asyncio
import collections
from random import Random

from checks import expect
from home import TOTAL_MEMORY_MIB
from server import Fault, Server

HELD_MIB = 100
# So many scripts together ask for more than the server may give.
TOO_MANY = TOTAL_MEMORY_MIB // HELD_MIB + 3
PAGE_BYTES = 4096

# Each script fills its memory with one byte, waits so that the scripts overlap, and adds up a byte from every page.
# They call no tool, since a nested call that found no room would fail the script with another code.
SCRIPTS = {
    "js": """
const held = new Uint8Array({size}).fill({byte});
await new Promise(resolve => setTimeout(resolve, 300));
let total = 0;
for (let at = 0; at < held.length; at += {page}) total += held[at];
total
""",
    "py": """
import time
held = bytes([{byte}]) * {size}
time.sleep(0.3)
sum(held[::{page}])
""",
}


class LargeScripts:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.is_running = False
        self.outcomes: collections.Counter[str] = collections.Counter()

    async def run_few(self, random: Random) -> bool:
        """Runs one script in each language. That leaves room for other work, which therefore must not be refused."""
        if self.is_running:
            return False
        self.is_running = True
        await self.run_together(list(SCRIPTS), random)
        self.is_running = False
        return True

    async def run_too_many(self, random: Random) -> None:
        """Must not overlap other work, which could rightly be refused while these scripts take all the memory."""
        await self.run_together(random.choices(list(SCRIPTS), k=TOO_MANY), random)

    async def run_together(self, languages: list[str], random: Random) -> None:
        async with asyncio.TaskGroup() as scripts:
            for language in languages:
                scripts.create_task(self.run_one(language, random.randint(1, 255)))

    async def run_one(self, language: str, byte: int) -> None:
        size = HELD_MIB << 20
        code = SCRIPTS[language].format(size=size, byte=byte, page=PAGE_BYTES)
        result = await self.server.meta("execute_code", language=language, code=code)
        if result.get("error", {}).get("code") == "limit_exceeded":
            self.outcomes[f"{language} refused"] += 1
            return
        expect(result, byte * size // PAGE_BYTES, "value")
        self.outcomes[f"{language} ran"] += 1

    def check_some_ran(self) -> None:
        """A server that refused every script would stay within its memory too."""
        for language in SCRIPTS:
            if self.outcomes[f"{language} ran"] == 0:
                raise Fault(f"every large script in {language} was refused")
