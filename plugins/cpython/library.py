"""Brings the standard library and the time zones into the component.

Importing this module reads files, which happens once, while the component is built. The component has no files later.
"""

import encodings
import importlib
import io
import sqlite3
import sys
import time
import zlib
import zoneinfo
import zoneinfo._common
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

# These modules are imported in the build. Any other module is compiled in the run that imports it.
PRELOADED_MODULES = """
    _strptime ast asyncio base64 binascii bisect calendar collections contextlib copy csv dataclasses datetime decimal
    difflib encodings.ascii encodings.cp1252 encodings.latin_1 encodings.unicode_escape encodings.utf_16 enum fractions
    functools hashlib heapq hmac html io itertools json logging math operator os pathlib pprint random re secrets sqlite3
    statistics string struct textwrap time traceback typing unicodedata urllib.parse uuid warnings
"""
# These modules need a screen, processes or native code.
EXCLUDED_MODULES = """
    _pyrepl ctypes curses dbm ensurepip idlelib multiprocessing pydoc_data site-packages test tkinter turtle turtledemo venv
"""


class ArchivedModule(NamedTuple):
    is_package: bool
    compressed_source: bytes


class ArchiveImporter:
    """Imports modules from compressed source."""

    def __init__(self, root: Path) -> None:
        self.modules: dict[str, ArchivedModule] = {}
        for file in sorted(root.rglob("*.py")):
            parts = file.relative_to(root).with_suffix("").parts
            is_package = parts[-1] == "__init__"
            name = ".".join(parts[:-1] if is_package else parts)
            if parts[0] not in EXCLUDED_MODULES.split() and name not in sys.modules:
                self.modules[name] = ArchivedModule(is_package, zlib.compress(file.read_bytes()))

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        return ModuleSpec(name, self, is_package=self.modules[name].is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        source = zlib.decompress(self.modules[module.__name__].compressed_source)
        exec(compile(source, f"<{module.__name__}>", "exec", dont_inherit=True), vars(module))


def open_zone(key: str) -> io.BytesIO:
    if key not in ZONES:
        raise zoneinfo.ZoneInfoNotFoundError(f"No time zone found with key {key}")
    return io.BytesIO(ZONES[key])


def connect(*args: Any, **options: Any) -> sqlite3.Connection:
    """Replaces `sqlite3.connect`, because SQLite would otherwise move a large sort to a temporary file."""
    connection: sqlite3.Connection = sqlite3.dbapi2.connect(*args, **options)
    connection.execute("pragma temp_store = memory")
    return connection


for module_name in PRELOADED_MODULES.split():
    importlib.import_module(module_name)
sys.meta_path.append(ArchiveImporter(Path(encodings.__file__).parent.parent))
sqlite3.connect = connect  # type: ignore[assignment]
# The clock of the process counts from a moment of the build.
time.process_time = time.perf_counter
time.process_time_ns = time.perf_counter_ns

# The build puts the time zones beside this file.
ZONES_FOLDER = Path(__file__).with_name("zones")
ZONES = {str(file.relative_to(ZONES_FOLDER)): file.read_bytes() for file in ZONES_FOLDER.rglob("*") if file.is_file()}
zoneinfo.reset_tzpath(())
zoneinfo._common.load_tzdata = open_zone  # type: ignore[assignment]
zoneinfo.available_timezones = lambda: set(ZONES)
