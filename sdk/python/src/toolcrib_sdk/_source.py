"""The author's code: loading it, and saying where in it something went wrong."""

import ast
import contextlib
import importlib
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn, cast

from . import _host
from ._errors import DefinitionError
from ._plugin import Plugin

# What precedes a load's failure in the output of componentize-py.
FAILURE_MARK = "toolcrib-sdk could not load: "


class _NoHost:
    """Takes the host's place while the plugin is loaded, and refuses every use."""

    def __getattr__(self, name: str) -> NoReturn:
        raise DefinitionError("this runs while the plugin is built, when there is no host; move it into a function")


class Source:
    """The folder that holds `plugin.py`, which must be on `sys.path`."""

    def __init__(self, folder: str) -> None:
        self._prefix = os.path.join(folder, "")

    def load(self) -> Plugin[Any]:
        # Bytecode would be taken for current after an edit in the same second that keeps the size.
        sys.dont_write_bytecode = True
        _host.current = cast(_host.Host, _NoHost())
        plugin = getattr(importlib.import_module("plugin"), "plugin", None)
        if not isinstance(plugin, Plugin):
            raise DefinitionError("there is no `plugin` in it; add `plugin = Plugin()`")
        self._import_all_dependencies()
        if not plugin._roles():
            raise DefinitionError("the plugin offers nothing; put `@plugin.tool` on a function")
        return plugin

    def _import_all_dependencies(self) -> None:
        """Runs the imports inside the author's functions, and then inside those of the modules that they bring in."""
        seen: set[str] = set()
        while True:
            new_modules = {name: module for name, module in list(sys.modules.items()) if name not in seen}
            if not new_modules:
                return
            seen.update(new_modules)
            for module in new_modules.values():
                if self._authors_file(getattr(module, "__file__", None)):
                    _run_function_imports(module)

    def locate(self, error: BaseException) -> str:
        """The last of the author's lines that `error` passed through, as `FILE:LINE`."""
        if isinstance(error, SyntaxError):
            file = self._authors_file(error.filename)
            if file:
                return f"{file}:{error.lineno}"
        location = "plugin.py"
        entry = error.__traceback__
        while entry:
            file = self._authors_file(entry.tb_frame.f_code.co_filename)
            if file:
                location = f"{file}:{entry.tb_lineno}"
            entry = entry.tb_next
        return location

    def explain(self, error: BaseException) -> str:
        """Why `load` failed, and what would help."""
        if isinstance(error, DefinitionError):
            return f"{self.locate(error)}: {error}"
        message = error.msg if isinstance(error, SyntaxError) else error
        explanation = f"{self.locate(error)}: {type(error).__name__}: {message}"
        if isinstance(error, ImportError):
            explanation += "\nhint: list packages in requirements.txt; they can use no native code, sockets or threads"
        return explanation

    def _authors_file(self, path: str | None) -> str | None:
        """`path` within the folder, if it is the author's. The SDK and packages are in a hidden folder there."""
        if not isinstance(path, str) or not path.startswith(self._prefix) or not path.endswith(".py"):
            return None
        file = path.removeprefix(self._prefix)
        if file.startswith(".") or "site-packages" in file:
            return None
        return file


def _run_function_imports(module: ModuleType) -> None:
    """Runs the imports that stand inside functions, since a component has no source files to import from."""
    tree = ast.parse(Path(str(module.__file__)).read_bytes())
    for function in ast.walk(tree):
        if not isinstance(function, ast.FunctionDef):
            continue
        for node in ast.walk(function):
            if isinstance(node, ast.Import | ast.ImportFrom):
                # The function may be ready for an import that fails.
                with contextlib.suppress(ImportError):
                    code = compile(ast.Module([node], []), str(module.__file__), "exec")
                    exec(code, {"__name__": module.__name__, "__package__": module.__package__})
