"""Brings along what Python would read from disk in the middle of a call. A component has those files only in its build."""

import encodings
import importlib
import io
import sys
import zlib
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

# Everyday functions import these on first use, which would be in every call.
_READY = """
    _strptime encodings.ascii encodings.cp1252 encodings.idna encodings.latin_1 encodings.unicode_escape
    encodings.utf_8_sig encodings.utf_16 encodings.utf_16_be encodings.utf_16_le unicodedata warnings
"""
# These need a screen, processes or native code, or serve only a developer.
_LEFT_OUT = """
    _pyrepl ctypes curses dbm ensurepip idlelib multiprocessing pydoc_data test tkinter turtle turtledemo venv
"""


def bundle(packages: str) -> None:
    """Keeps the standard library and the folder `packages` within reach."""
    for name in _READY.split():
        importlib.import_module(name)
    if "zoneinfo" in sys.modules or Path(packages, "tzdata").is_dir():
        _bundle_zones(Path(packages, "tzdata/zoneinfo"))
    # Ahead of the usual finder, which would look in folders that are gone.
    sys.meta_path.insert(
        sys.meta_path.index(PathFinder), _Archive([Path(packages), Path(encodings.__file__).parent.parent])
    )


class _Archive:
    """Imports, from compressed source, the modules that nothing has imported yet."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self._modules: dict[str, tuple[bool, bytes]] = {}
        for root in roots:
            for name, is_package, file in _walk(root, ""):
                if name not in sys.modules:
                    self._modules[name] = (is_package, zlib.compress(file.read_bytes() if file.is_file() else b""))

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        return ModuleSpec(name, self, is_package=self._modules[name][0])  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        source = zlib.decompress(self._modules[module.__name__][1])
        exec(compile(source, f"<{module.__name__}>", "exec", dont_inherit=True), vars(module))


def _walk(folder: Path, prefix: str) -> Iterator[tuple[str, bool, Path]]:
    """Each module's name, whether it is a package, and its file, which a namespace package lacks."""
    for path in sorted(folder.iterdir()):
        name = prefix + path.stem
        if name in _LEFT_OUT.split() or path.stem in ("__init__", "__pycache__"):
            continue
        if path.suffix == ".py":
            yield name, False, path
        elif path.name.isidentifier() and path.is_dir():
            yield name, True, path / "__init__.py"
            yield from _walk(path, f"{name}.")


def _bundle_zones(folder: Path) -> None:
    import zoneinfo._common

    files = {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    zones = {key: data for key, data in files.items() if data.startswith(b"TZif")}
    advice = "" if zones else "; the plugin has none unless its requirements.txt lists tzdata"

    def open_zone(key: str) -> io.BytesIO:
        if key not in zones:
            raise zoneinfo.ZoneInfoNotFoundError(f"No time zone found with key {key}{advice}")
        return io.BytesIO(zones[key])

    zoneinfo.reset_tzpath(())
    zoneinfo._common.load_tzdata = open_zone  # type: ignore[assignment]
    zoneinfo.available_timezones = lambda: set(zones)
