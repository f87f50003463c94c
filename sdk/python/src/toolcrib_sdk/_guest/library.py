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
from typing import NamedTuple

# Everyday functions import these modules on first use, which would be in every call.
_PRELOADED_MODULES = """
    _strptime encodings.ascii encodings.cp1252 encodings.idna encodings.latin_1 encodings.unicode_escape
    encodings.utf_8_sig encodings.utf_16 encodings.utf_16_be encodings.utf_16_le unicodedata warnings
"""
# These modules need a screen, processes or native code, or serve only a developer.
_EXCLUDED_MODULES = """
    _pyrepl ctypes curses dbm ensurepip idlelib multiprocessing pydoc_data test tkinter turtle turtledemo venv
"""


def bundle(packages: str) -> None:
    """Keeps the standard library and the folder `packages` within reach."""
    for name in _PRELOADED_MODULES.split():
        importlib.import_module(name)
    if "zoneinfo" in sys.modules or Path(packages, "tzdata").is_dir():
        _bundle_zones(Path(packages, "tzdata/zoneinfo"))
    standard_library = Path(encodings.__file__).parent.parent
    importer = _ArchiveImporter([Path(packages), standard_library])
    # The importer goes ahead of the usual finder, which would look in folders that are gone.
    sys.meta_path.insert(sys.meta_path.index(PathFinder), importer)


class _ModuleFile(NamedTuple):
    name: str
    is_package: bool
    # A namespace package has no file at this path.
    path: Path


class _ArchivedModule(NamedTuple):
    is_package: bool
    compressed_source: bytes


class _ArchiveImporter:
    """Imports, from compressed source, the modules that nothing has imported yet."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self._modules: dict[str, _ArchivedModule] = {}
        for root in roots:
            for module in _find_modules(root, ""):
                if module.name in sys.modules:
                    continue
                source = module.path.read_bytes() if module.path.is_file() else b""
                self._modules[module.name] = _ArchivedModule(module.is_package, zlib.compress(source))

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        return ModuleSpec(name, self, is_package=self._modules[name].is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        source = zlib.decompress(self._modules[module.__name__].compressed_source)
        exec(compile(source, f"<{module.__name__}>", "exec", dont_inherit=True), vars(module))


def _find_modules(folder: Path, prefix: str) -> Iterator[_ModuleFile]:
    """Every module under `folder`, with `prefix` before its name."""
    for path in sorted(folder.iterdir()):
        name = prefix + path.stem
        if name in _EXCLUDED_MODULES.split() or path.stem in ("__init__", "__pycache__"):
            continue
        if path.suffix == ".py":
            yield _ModuleFile(name, is_package=False, path=path)
        elif path.name.isidentifier() and path.is_dir():
            yield _ModuleFile(name, is_package=True, path=path / "__init__.py")
            yield from _find_modules(path, f"{name}.")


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
