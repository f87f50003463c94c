"""Small tools for text, which show arguments, results, errors, progress and config."""

from dataclasses import dataclass
from typing import Annotated

from toolcrib_sdk import Bounds, Example, Plugin, ToolError, progress


@dataclass
class Settings:
    """The plugin's settings.

    Attributes:
        signature: What `sign` puts after a text.
    """

    signature: str = ""


plugin = Plugin("words", version="0.1.0", description="Counts, repeats and picks words", config=Settings)


@dataclass
class Counts:
    words: int
    chars: int


@plugin.tool(read_only=True, tags=["text"], examples=[Example("Two words", {"text": "to be"}, result=Counts(2, 5))])
def count(text: str) -> Counts:
    """Counts the words and characters in a text.

    Args:
        text: The text to count.
    """
    # Bytes are split on ASCII whitespace alone.
    return Counts(words=len(text.encode().split()), chars=len(text))


@plugin.tool(examples=[Example("Three cheers", {"text": "hip", "times": 3}, result="hip hip hip")])
def repeat(text: str, times: Annotated[int, Bounds(minimum=0, maximum=100)] = 2, separator: str = " ") -> str:
    """Repeats a text.

    Args:
        text: The text to repeat.
        times: How often.
        separator: What goes between repetitions.
    """
    for done in range(1, times + 1):
        progress.report(done, times)
        progress.partial(text)
    return separator.join([text] * times)


@plugin.tool(examples=[Example("Three numbers", {"numbers": [1, 2, 3]}, result=6)])
def total(numbers: list[int]) -> int:
    """Adds whole numbers up.

    Args:
        numbers: The numbers to add.
    """
    return sum(numbers)


@plugin.tool(examples=[Example("The second word", {"words": ["to", "be"], "index": 1}, result="be")])
def pick(words: list[str], index: int) -> str:
    """Picks one word from a list.

    Args:
        words: The words to pick from.
        index: The word's place, counted from 0.
    """
    if not 0 <= index < len(words):
        raise ToolError.invalid_input("there is no word at that index")
    return words[index]


@plugin.tool(examples=[Example("Sign a note", {"text": "Thanks"}, hint="The text, and then the signature")])
def sign(text: str) -> str:
    """Puts the configured signature after a text.

    Args:
        text: The text to sign.
    """
    return text + plugin.config().signature
