"""Builds the plugin in the working directory into a component. `toolcrib plugin build` runs this.

It needs componentize-py on PATH, and the WIT packages in `.toolcrib/wit/deps`.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from ._source import FAILURE_MARK, Source

_BUILD_FOLDER = Path(".toolcrib")
_PACKAGES = _BUILD_FOLDER / "packages"
_STAGE = _BUILD_FOLDER / "stage"
_WIT = _BUILD_FOLDER / "wit"
_APP_MODULE = "_toolcrib_app"


class _BuildError(Exception):
    """What the author is told, with no traceback."""


def _build(name: str, output: Path) -> None:
    if not Path("plugin.py").is_file():
        raise _BuildError("there is no plugin.py in this folder")
    roles = _find_roles()
    if not (_WIT / "deps").is_dir():
        raise _BuildError(f"there is no {_WIT / 'deps'}\nhint: build with `toolcrib plugin build`, which writes it")
    (_WIT / "world.wit").write_text(_render_world(roles))
    _prepare_stage(name)
    shutil.move(_componentize(), output)


def _find_roles() -> list[str]:
    """Loads the plugin natively, which also finds most mistakes in an instant."""
    sys.path.insert(0, os.getcwd())
    sys.path.insert(1, str(_PACKAGES.absolute()))
    source = Source(os.getcwd())
    try:
        return source.load()._roles()
    except (Exception, SystemExit) as error:
        raise _BuildError(source.explain(error)) from None


def _render_world(roles: Iterable[str]) -> str:
    lines = ["include toolcrib:plugin/host@0.1.0;", "import wasi:http/outgoing-handler@0.2.0;"]
    lines += [f"export toolcrib:plugin/{interface}@0.1.0;" for interface in ("manifest", *roles)]
    body = "".join(f"    {line}\n" for line in lines)
    return f"package toolcrib:python;\n\nworld plugin {{\n{body}}}\n"


def _prepare_stage(name: str) -> None:
    """Writes the folder in which componentize-py finds the SDK and the module that it starts from."""
    shutil.rmtree(_STAGE, ignore_errors=True)
    # The SDK is copied, because it may be installed among packages that are no part of the plugin.
    shutil.copytree(Path(__file__).parent, _STAGE / "toolcrib_sdk", ignore=shutil.ignore_patterns("__pycache__"))
    app = f"from toolcrib_sdk._guest.exports import *\n\nprepare({name!r})\n"
    (_STAGE / f"{_APP_MODULE}.py").write_text(app, encoding="utf-8")
    # This empty folder is named as the virtual environment, so that none of this machine's packages gets in.
    (_STAGE / "empty/lib/python3/site-packages").mkdir(parents=True)
    _PACKAGES.mkdir(exist_ok=True)


def _componentize() -> Path:
    component = _STAGE / "plugin.wasm"
    program = shutil.which("componentize-py")
    if program is None:
        raise _BuildError("componentize-py is not on PATH\nhint: build with `toolcrib plugin build`, which installs it")
    command = [program, "--wit-path", str(_WIT), "--world", "plugin"]
    command += ["componentize", _APP_MODULE, "--output", str(component)]
    # The component relies on this order to tell whose code is whose.
    command += [f"--python-path={path}" for path in (".", _PACKAGES, _STAGE)]
    environment = os.environ | {"VIRTUAL_ENV": str((_STAGE / "empty").absolute())}
    run = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace", check=False)
    if run.returncode == 0:
        return component
    load_failure = re.search(f'{FAILURE_MARK}(".*")', run.stderr)
    if load_failure:
        raise _BuildError(json.loads(load_failure[1]))
    raise _BuildError(f"componentize-py failed:\n{run.stderr.strip()}")


def main() -> None:
    """Runs the command line."""
    parser = argparse.ArgumentParser(prog="python3 -m toolcrib_sdk.build", description=__doc__)
    parser.add_argument("--name", required=True, help="the name in the manifest, unless the plugin gives its own")
    parser.add_argument("--output", required=True, type=Path, help="the file to write")
    args = parser.parse_args()
    try:
        _build(args.name, args.output)
    except (_BuildError, OSError) as failure:
        sys.exit(f"error: {failure}")


if __name__ == "__main__":
    main()
