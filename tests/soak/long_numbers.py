"""Numbers that neither a 64-bit integer nor a double can hold, and the routes on which they must keep every digit."""

from decimal import Decimal
from random import Random

from checks import expect
from server import Server

# The first is past the largest 64-bit integer, and the second is one below the smallest.
KNOWN_INTEGERS = [20000000000000000001, -9223372036854775809]
KNOWN_FRACTION = Decimal("0.1234567890123456789012")


def random_integer(random: Random) -> int:
    digits = random.randint(20, 60)
    return random.choice([1, -1]) * random.randrange(10 ** (digits - 1), 10**digits)


def random_fraction(random: Random) -> Decimal:
    # It is made from text, because arithmetic on a `Decimal` rounds to 28 digits.
    return Decimal(f"{random.randint(-999, 999)}.{abs(random_integer(random))}")


async def check_calls(server: Server, random: Random) -> None:
    for number in [*KNOWN_INTEGERS, KNOWN_FRACTION, random_integer(random), random_fraction(random)]:
        args = {"number": number}
        expect(await server.run("exact:echo", **args), args)
        expect(await server.run("text:json_query", json=args, path="$"), [args])
        expect(await server.meta("run_tool", tool_id="exact:echo", args=args, select="result.number"), number)
        steps = [
            {"tool_id": "exact:echo", "args": args},
            {"tool_id": "exact:echo", "bind": {"bound": "previous.number"}},
        ]
        expect(await server.meta("run_chain", steps=steps), {"bound": number}, "final")


async def check_scripts(server: Server, random: Random) -> None:
    """Each integer goes from a script to the upstream, back into the script, and out as the script's value."""
    integers = [*KNOWN_INTEGERS, random_integer(random)]
    big_ints = ", ".join(f"{integer}n" for integer in integers)
    scripts = {
        "js": f"await tools.call('exact:echo', {{integers: [{big_ints}]}})",
        "py": f"tools.call('exact:echo', integers={integers})",
    }
    for language, code in scripts.items():
        expect(await server.meta("execute_code", language=language, code=code), {"integers": integers}, "value")
