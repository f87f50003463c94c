"""Reads docstrings in Google's style."""

import inspect
import re
import textwrap
from dataclasses import dataclass

# A heading, and the indented or empty lines under it.
_SECTION = re.compile(r"^(Args|Arguments|Attributes|Returns|Notes?):[ \t]*\n((?:[ \t].*\n|\n)*)", re.MULTILINE)
# A name, perhaps a type in brackets, a colon, and a description that may go on in indented lines.
_ENTRY = re.compile(r"^(\w+)(?: *\(.*?\))?:(.*\n(?:[ \t].*\n|\n)*)", re.MULTILINE)


@dataclass(frozen=True)
class Docstring:
    """The parts of a docstring. `fields` has the description of each parameter or attribute."""

    description: str
    fields: dict[str, str]
    returns: str
    notes: str


def parse(docstring: str | None) -> Docstring:
    """Splits a docstring into the known sections and the description, which is all the rest."""
    text = inspect.cleandoc(docstring or "") + "\n"
    sections = {heading: textwrap.dedent(body) for heading, body in _SECTION.findall(text)}
    entries = "".join(sections.get(heading, "") for heading in ("Args", "Arguments", "Attributes"))
    return Docstring(
        description=_SECTION.sub("", text).strip(),
        fields={name: " ".join(words.split()) for name, words in _ENTRY.findall(entries)},
        returns=" ".join(sections.get("Returns", "").split()),
        notes=(sections.get("Notes", "") + sections.get("Note", "")).strip(),
    )
