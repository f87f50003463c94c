"""A plugin: its manifest, and the roles that it takes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar, Unpack, overload

from . import _host, _json
from ._backend import Backend
from ._errors import DefinitionError, ToolError
from ._readers import Mismatch
from ._shapes import shape_of
from ._signature import require_plain_function
from ._skill import Skill, Step
from ._tool import Options, Tool

Config = TypeVar("Config")
Function = TypeVar("Function", bound=Callable[..., Any])
RunProgram = Callable[[str], object]
Executor = TypeVar("Executor", bound=RunProgram)
BackendClass = TypeVar("BackendClass", bound=type[Backend])
Entry = TypeVar("Entry")


class Plugin(Generic[Config]):
    """What `plugin.py` offers. Make one, call it `plugin`, and decorate functions with its methods.

    Args:
        name: A name for people. By default it is the name that the plugin is built under.
        version: The plugin's version.
        description: What it is for.
        config: A dataclass or TypedDict that the operator's `config` must fit.
        requests: The access that it needs, in the shape of the operator's `allow`. Asking grants nothing.
    """

    @overload
    def __init__(
        self: "Plugin[dict[str, Any]]",
        name: str = "",
        *,
        version: str = "",
        description: str = "",
        requests: Mapping[str, Any] | None = None,
    ) -> None: ...

    @overload
    def __init__(
        self,
        name: str = "",
        *,
        version: str = "",
        description: str = "",
        config: type[Config],
        requests: Mapping[str, Any] | None = None,
    ) -> None: ...

    def __init__(
        self,
        name: str = "",
        *,
        version: str = "",
        description: str = "",
        config: type[Any] | None = None,
        requests: Mapping[str, Any] | None = None,
    ) -> None:
        config_shape = shape_of(config or Any)
        if config and config_shape.schema.get("type") != "object":
            raise DefinitionError("`config` must be a dataclass or a TypedDict")
        self._read_config = config_shape.read
        manifest = {
            "name": name,
            "version": version,
            "description": description,
            "configSchema": config_shape.schema,
            "requests": requests,
        }
        self._manifest = _json.round_trip(_json.without_empty(manifest))
        self._tools: dict[str, Tool] = {}
        self._backend: Backend | None = None
        self._executors: dict[str, RunProgram] = {}
        self._skills: dict[str, Skill] = {}

    def config(self) -> Config:
        """The settings that the operator wrote under `config`: of the declared type, or else a dict."""
        try:
            config: Config = self._read_config(_json.loads(_host.current.read_config()))
        except Mismatch as mismatch:
            raise ToolError(f"the plugin's config is not valid: {mismatch}") from None
        return config

    @overload
    def tool(self, function: Function, /, **options: Unpack[Options]) -> Function: ...

    @overload
    def tool(self, /, **options: Unpack[Options]) -> Callable[[Function], Function]: ...

    def tool(self, function: Callable[..., Any] | None = None, /, **options: Unpack[Options]) -> Callable[..., Any]:
        """Offers a function as a tool, and leaves it as it is.

        Its docstring is the description, with the sections `Args`, `Returns` and `Notes`. Its hints give the schemas.

        Args:
            name: The name by which it is called, if not the function's.
            title: A name for people.
            tags: Words by which it can be found.
            examples: Calls that show how it is used.
            read_only: MCP's hint that it changes nothing. `destructive`, `idempotent` and `open_world` are hints too.
        """

        def register(function: Function) -> Function:
            tool = Tool(function, options)
            _add_entry(self._tools, "tool", tool.name, tool)
            return function

        if function is None:
            return register
        return register(_require_function(function))

    def backend(self, cls: BackendClass) -> BackendClass:
        """Makes a subclass of `Backend` the plugin's backend. It is instantiated once, while the plugin is built."""
        if self._backend is not None:
            raise DefinitionError("a plugin has only one backend")
        if not (isinstance(cls, type) and issubclass(cls, Backend)):
            raise DefinitionError("`@plugin.backend` goes on a subclass of `Backend`")
        self._backend = cls()
        return cls

    def executor(self, language: str) -> Callable[[Executor], Executor]:
        """Has a function run the programs in `language`, if the operator's `allow.languages` names that.

        It is given the code, and returns the program's value. What it prints goes to the caller. A `ToolError` says
        where it happened in the detail `line`, counted from 1.
        """
        if not isinstance(language, str) or not language.islower():
            raise DefinitionError('name the language in lower case, as in `@plugin.executor("forth")`')

        def register(function: Executor) -> Executor:
            require_plain_function(function)
            run: RunProgram = function
            _add_entry(self._executors, "language", language, run)
            return function

        return register

    @overload
    def skill(self, function: Callable[..., None], /) -> Skill: ...

    @overload
    def skill(
        self, /, *, name: str | None = None, outline: Sequence[Step] = ()
    ) -> Callable[[Callable[..., None]], Skill]: ...

    def skill(
        self, function: Callable[..., None] | None = None, /, *, name: str | None = None, outline: Sequence[Step] = ()
    ) -> Skill | Callable[[Callable[..., None]], Skill]:
        """Offers a function as a skill. It takes `steps: Steps`, and then its input as a tool takes arguments.

        The docstring's `Notes` are its instructions for a model.

        Args:
            name: What follows `skill:` in its ID, if not the function's name.
            outline: Its usual course, whatever the input.
        """

        def register(function: Callable[..., None]) -> Skill:
            skill = Skill(function, name, outline)
            _add_entry(self._skills, "skill", skill.name, skill)
            return skill

        if function is None:
            return register
        return register(_require_function(function))

    def _roles(self) -> list[str]:
        """The interfaces that the plugin exports beside the manifest."""
        roles = []
        if self._tools:
            roles.append("tool-provider")
        if self._backend is not None:
            roles.append("backend")
        if self._executors:
            roles.append("executor")
        if self._skills:
            roles.append("skill")
        return roles


def find_entry(entries: Mapping[str, Entry], kind: str, name: str) -> Entry:
    if name not in entries:
        raise ToolError(f"this plugin has no {kind} `{name}`")
    return entries[name]


def _add_entry(entries: dict[str, Entry], kind: str, name: str, entry: Entry) -> None:
    if name in entries:
        raise DefinitionError(f"the {kind} `{name}` is defined twice; rename one")
    entries[name] = entry


def _require_function(function: Function) -> Function:
    if not callable(function):
        raise DefinitionError(f"this decorator takes its options by name, as in `name={function!r}`")
    return function
