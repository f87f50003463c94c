import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from . import SOURCE

START = "from toolcrib_sdk import Plugin\nplugin = Plugin()\n"


class Failures(unittest.TestCase):
    def test_a_plugin_that_does_not_load_is_explained_and_leaves_no_output(self):
        for code, message in [
            ("", "plugin.py: there is no `plugin` in it"),
            (START, "plugin.py: the plugin offers nothing"),
            (START + "def (", "plugin.py:3: SyntaxError"),
            (START + "import sibling", "sibling.py:1: ZeroDivisionError"),
            (START + "import no_such_package", "plugin.py:3: ModuleNotFoundError"),
            (START + "plugin.config()", "plugin.py:3: this runs while the plugin is built"),
            (
                START + "@plugin.tool\ndef f(a: complex): 'Text.'",
                "plugin.py:3: in the parameters of `f`, `a`: the type `complex` cannot be mapped",
            ),
        ]:
            with self.subTest(message), tempfile.TemporaryDirectory() as folder:
                Path(folder, "plugin.py").write_text(code)
                Path(folder, "sibling.py").write_text("1 / 0")
                command = [sys.executable, "-m", "toolcrib_sdk.build", "--name", "a", "--output", "a.wasm"]
                environment = os.environ | {"PYTHONPATH": str(SOURCE)}
                run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
                self.assertEqual(run.returncode, 1)
                self.assertIn(f"error: {message}", run.stderr)
                self.assertNotIn("Traceback", run.stderr)
                self.assertFalse(Path(folder, "a.wasm").exists())
