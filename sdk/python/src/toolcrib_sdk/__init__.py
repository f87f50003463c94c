"""Write toolcrib plugins in Python. A tool is a function with type hints and a docstring, in `plugin.py`:

    plugin = Plugin(version="0.1.0")

    @plugin.tool(read_only=True)
    def greet(name: str) -> str:
        '''Greets someone by name.'''
        return f"Hello, {name}!"

The modules `log`, `progress`, `storage`, `http` and `tools` reach the host, and `testing` stands in for it.
"""

from ._backend import Backend, Listed
from ._errors import DefinitionError, ToolError
from ._plugin import Plugin
from ._result import attach_audio, attach_image, attach_link
from ._shapes import Bounds
from ._skill import Skill, Step, Steps
from ._tool import Example

__all__ = [
    "Backend",
    "Bounds",
    "DefinitionError",
    "Example",
    "Listed",
    "Plugin",
    "Skill",
    "Step",
    "Steps",
    "ToolError",
    "attach_audio",
    "attach_image",
    "attach_link",
]
