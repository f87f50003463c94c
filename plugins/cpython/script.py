"""Runs one script and gives its value as JSON.

Containers run this file too, on Python 3.9 or later. They get it as one command-line argument, with
host/container/runners/python.py appended, so it may import only the standard library.
"""

from __future__ import annotations

import ast
import contextlib
import decimal
import json
import linecache
import math
import re
import sys
import textwrap
import traceback
import types
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

SCRIPT_FILE = "<script>"
FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef)
MAX_SEARCH_RESULTS = 100

SendRequest = Callable[[str, str, str], str]
"""Takes a method of `tools`, its subject and its JSON input, and gives JSON or raises `ToolError`."""


class ToolError(Exception):
    """A call that failed."""

    def __init__(self, code: str, message: str, details: Any = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = details
        self.tool_id: str | None = None


class Tools:
    """The `tools` object, through which a script finds and calls tools."""

    ToolError = ToolError

    def __init__(self, send_request: SendRequest) -> None:
        self._send_request = send_request

    def call(self, tool_id: str | None = None, args: Mapping[str, Any] | None = None, **more: Any) -> Any:
        # `id=` names the tool only if `tool_id` is not given. Otherwise it is one of the tool's arguments.
        if tool_id is None:
            tool_id = more.pop("id", "")
        try:
            return self._request("call", tool_id, {**(args or {}), **more})
        except ToolError as error:
            error.tool_id = tool_id
            raise

    def chain(self, steps: Iterable[Mapping[str, Any]]) -> Any:
        return self._request("chain", "", steps)

    def search(self, query: str, limit: int = 20) -> Any:
        return self._request("search", query, max(1, min(int(limit), MAX_SEARCH_RESULTS)))

    def namespaces(self) -> Any:
        return self._request("namespaces", "", None)

    def describe(self, tool_id: str = "", *, id: str = "") -> Any:
        return self._request("describe", tool_id or id, None)

    def examples(self, tool_id: str = "", *, id: str = "") -> Any:
        return {"examples": self.describe(tool_id or id)["examples"]}

    def _request(self, method: str, subject: str, value: Any) -> Any:
        subject = replace_lone_surrogates(str(subject))
        input_name = "steps" if method == "chain" else "args"
        return decode(self._send_request(method, subject, encode_input(value, input_name)))


def replace_lone_surrogates(text: str) -> str:
    """Puts U+FFFD for each half of a surrogate pair, which is no character and cannot leave Python."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class ExactNumber(decimal.Decimal):
    """A number that a float cannot hold. It is a number in JSON, where any other `Decimal` is text."""

    # The number's spelling, if it was read from JSON.
    text: str | None = None

    def __repr__(self) -> str:
        return self.text or str(self)


def keep_result_exact(operation: Callable[..., Any]) -> Callable[..., Any]:
    """Has a method of `Decimal` give an `ExactNumber`, so that arithmetic does not turn a number into text."""

    def method(*args: Any, **options: Any) -> Any:
        result = operation(*args, **options)
        return ExactNumber(result) if isinstance(result, decimal.Decimal) else result

    return method


ARITHMETIC_METHODS = """
    __abs__ __add__ __floordiv__ __mod__ __mul__ __neg__ __pos__ __pow__ __radd__ __rfloordiv__ __rmod__ __rmul__
    __round__ __rpow__ __rsub__ __rtruediv__ __sub__ __truediv__ normalize quantize
"""
for operation_name in ARITHMETIC_METHODS.split():
    setattr(ExactNumber, operation_name, keep_result_exact(getattr(decimal.Decimal, operation_name)))

# A float has at most this many significant digits.
MAX_FLOAT_DIGITS = 17
# A float holds every decimal of this many significant digits, within its range.
SAFE_FLOAT_DIGITS = 15


def read_decimal(text: str) -> float | ExactNumber:
    """A JSON number that has a fraction or an exponent. It is a float only if that loses nothing."""
    number = float(text)
    if len(text) <= SAFE_FLOAT_DIGITS and "e" not in text and "E" not in text:
        return number
    if repr(number) == text:
        return number
    try:
        exact = ExactNumber(text)
    except decimal.InvalidOperation:
        raise ValueError(f"the exponent of {text} is too large for Python") from None
    if decimal.Decimal(repr(number)) == exact:
        return number
    # The text may be a float that was printed with more digits than it needs, as 0.10000000000000001 is.
    significant_digits = "".join(map(str, exact.as_tuple().digits)).rstrip("0")
    digit_count = len(significant_digits)
    if digit_count <= MAX_FLOAT_DIGITS and decimal.Decimal(f"{number:.{digit_count - 1}e}") == exact:
        return number
    exact.text = text
    return exact


decode = json.JSONDecoder(parse_float=read_decimal).decode

# The encoder need not look for cycles, because `JsonWriter` refuses them first.
ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))
# The encoder cannot write an `ExactNumber`, so it is given a string of this mark and the number's text, and the mark
# and the quotes are removed afterwards. No other string can have the mark, because it is a lone surrogate.
NUMBER_MARK = "\ud800"
MARKED_NUMBER = re.compile(f'"{NUMBER_MARK}([^"]*)"')


def encode(value: Any) -> str:
    """A script's value as JSON. What would not arrive as it is raises `ValueError`, with its path."""
    return JsonWriter(is_for_tool=False).write(value, "value")


def encode_input(value: Any, name: str) -> str:
    """A tool's arguments or a chain's steps as JSON. An error calls them `name`."""
    return JsonWriter(is_for_tool=True).write(value, name)


class NotJsonError(Exception):
    """A value cannot be written. Each container that this passes through puts its step in front of `path`."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path = ""


class JsonWriter:
    """Writes one value as JSON, by first converting it to the types that JSON has."""

    def __init__(self, *, is_for_tool: bool) -> None:
        self.is_for_tool = is_for_tool
        self.ancestor_ids: set[int] = set()
        self.has_marked_numbers = False

    def write(self, value: Any, name: str) -> str:
        try:
            text = ENCODER.encode(self.convert(value))
        except NotJsonError as error:
            raise ValueError(f"`{name}{error.path}` {error.problem}") from None
        if self.has_marked_numbers:
            return MARKED_NUMBER.sub(r"\1", text)
        return text

    def convert(self, value: Any) -> Any:
        if isinstance(value, str):
            return value if value.isascii() else join_surrogates(value)
        if value is None or isinstance(value, int):
            return value
        if isinstance(value, float):
            if not math.isfinite(value):
                raise NotJsonError(f"is {value}, which JSON does not have")
            return value
        if id(value) in self.ancestor_ids:
            raise NotJsonError("contains itself (a circular reference), so it cannot be JSON")
        self.ancestor_ids.add(id(value))
        if type(value) is dict:
            converted = self.convert_members(value.items())
        else:
            converted = self.convert_object(value)
        self.ancestor_ids.remove(id(value))
        return converted

    def convert_object(self, value: Any) -> Any:
        kind = type(value)
        if kind is list:
            return self.convert_items(value)
        if isinstance(value, Mapping):
            return self.convert_members(value.items())
        # Rows, dataclasses, enums and dates are told by their attributes, so that their modules need not be imported.
        if kind.__module__ == "sqlite3" and kind.__name__ == "Row":
            return self.convert_members(zip(value.keys(), value))
        if isinstance(value, decimal.Decimal):
            return self.convert_decimal(value)
        if isinstance(value, Awaitable):
            advice = "await it, or use `await asyncio.gather(…)` for several"
            raise NotJsonError(f"is a {kind.__name__}, which cannot be JSON: {advice}")
        if isinstance(value, (bytes, bytearray)):
            try:
                return value.decode()
            except UnicodeDecodeError:
                raise NotJsonError("is bytes that are not UTF-8: use .hex() or base64") from None
        if hasattr(kind, "__dataclass_fields__"):
            from dataclasses import fields

            return self.convert_members((field.name, getattr(value, field.name, None)) for field in fields(value))
        if hasattr(kind, "__members__"):
            return self.convert(value.value)
        if hasattr(kind, "isoformat"):
            return value.isoformat()
        if isinstance(value, (set, frozenset)):
            return sorted(self.convert_items(value), key=set_sort_key)
        if isinstance(value, (Collection, Iterator)) and not isinstance(value, type):
            return self.convert_items(value)
        text = str(value)
        if self.is_for_tool and (callable(value) or text == object.__repr__(value)):
            raise NotJsonError(f"is a {kind.__name__}, which cannot be JSON")
        return join_surrogates(text)

    def convert_decimal(self, value: decimal.Decimal) -> str:
        if not value.is_finite():
            raise NotJsonError(f"is {value}, which JSON does not have")
        if not isinstance(value, ExactNumber):
            return str(value)
        self.has_marked_numbers = True
        return NUMBER_MARK + repr(value)

    def convert_items(self, items: Iterable[Any]) -> list[Any]:
        converted = []
        try:
            for item in items:
                converted.append(self.convert(item))
        except NotJsonError as error:
            error.path = f"[{len(converted)}]{error.path}"
            raise
        return converted

    def convert_members(self, members: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
        converted = {}
        for key, item in members:
            name = key if type(key) is str and key.isascii() else self.convert_key(key)
            if name in converted:
                raise NotJsonError(f"has two keys that are both {ENCODER.encode(name)} as text")
            try:
                converted[name] = self.convert(item)
            except NotJsonError as error:
                step = f".{name}" if name.isidentifier() else f"[{ENCODER.encode(name)}]"
                error.path = step + error.path
                raise
        return converted

    def convert_key(self, key: Any) -> str:
        if hasattr(type(key), "__members__"):
            return self.convert_key(key.value)
        if hasattr(type(key), "isoformat"):
            return str(key.isoformat())
        if key is None or isinstance(key, int):
            return ENCODER.encode(key)
        return join_surrogates(key if isinstance(key, str) else str(key))


def join_surrogates(text: str) -> str:
    """Joins each surrogate pair in `text` into one character, and refuses half of a pair."""
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise NotJsonError("has half of a character (a lone surrogate)") from None


def set_sort_key(item: Any) -> tuple[int, Any]:
    """Puts numbers first, by their value, and then all else by its text."""
    if isinstance(item, (int, float)):
        return (0, item)
    return (1, str(item))


class AllowAwaitingAnything(ast.NodeTransformer):
    """Lets anything be awaited, since `await tools.call(…)` is a habit from JavaScript."""

    def visit_Await(self, node: ast.Await) -> ast.Await:
        self.generic_visit(node)
        wrapped = ast.Call(ast.Name("__awaitable__", ast.Load()), [node.value], [])
        node.value = ast.copy_location(wrapped, node)
        return node


async def awaitable(value: Any) -> Any:
    if isinstance(value, Awaitable):
        return await value
    return value


def ensure_awaitable(value: Any) -> Any:
    return value if isinstance(value, Awaitable) else awaitable(value)


def let_asyncio_accept_values() -> None:
    """Has asyncio take a plain value for a coroutine, since scripts hand it what `tools.call` gives."""
    import asyncio

    module: Any = asyncio
    original_gather = module.gather
    original_wait_for = module.wait_for
    original_as_completed = module.as_completed
    original_create_task = module.BaseEventLoop.create_task

    def gather(*values: Any, **options: Any) -> Any:
        return original_gather(*map(ensure_awaitable, values), **options)

    def wait_for(fut: Any, timeout: Any) -> Any:
        return original_wait_for(ensure_awaitable(fut), timeout)

    def as_completed(values: Any, **options: Any) -> Any:
        return original_as_completed([ensure_awaitable(value) for value in values], **options)

    def create_task(loop: Any, coro: Any, **options: Any) -> Any:
        return original_create_task(loop, ensure_awaitable(coro), **options)

    module.gather = gather
    module.wait_for = wait_for
    module.as_completed = as_completed
    module.BaseEventLoop.create_task = create_task


def starts_event_loop(node: ast.AST) -> bool:
    if isinstance(node, ast.ImportFrom):
        return node.module == "asyncio" and any(alias.name == "run" for alias in node.names)
    if isinstance(node, ast.Attribute):
        return node.attr in ("run_until_complete", "Runner") or ast.unparse(node) == "asyncio.run"
    return False


def top_level_nodes(statements: Iterable[ast.AST]) -> Iterable[ast.AST]:
    """Every node that is not in a function or a class."""
    for node in statements:
        if not isinstance(node, (*FUNCTION_NODES, ast.ClassDef, ast.Lambda)):
            yield node
            yield from top_level_nodes(ast.iter_child_nodes(node))


def capture_last_expression(statements: list[ast.stmt]) -> None:
    """Has the last expression that runs, in whichever branch that is, leave its value in `__last__`."""
    if not statements:
        return
    last = statements[-1]
    if isinstance(last, ast.Expr):
        assignment = ast.Assign([ast.Name("__last__", ast.Store())], last.value)
        statements[-1] = ast.copy_location(assignment, last)
    elif isinstance(last, ast.If):
        capture_last_expression(last.body)
        capture_last_expression(last.orelse)
    elif isinstance(last, (ast.With, ast.AsyncWith)):
        capture_last_expression(last.body)
    elif isinstance(last, ast.Try):
        capture_last_expression(last.orelse or last.body)
        for handler in last.handlers:
            capture_last_expression(handler.body)


def find_entry_point(statements: list[ast.stmt]) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    """A function that is the only statement, or a `main` that only definitions follow."""
    for statement in reversed(statements):
        if isinstance(statement, FUNCTION_NODES):
            if statement.name == "main" or len(statements) == 1:
                return statement
        elif not isinstance(statement, ast.ClassDef):
            return None
    return None


def uses_name(statement: ast.stmt, name: str) -> bool:
    return any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(statement))


def call_unused_entry_point(tree: ast.Module) -> None:
    """Adds a call to the script's entry point, if the script only defines it and it takes at most `tools`."""
    statements = [statement for statement in tree.body if not isinstance(statement, (ast.Import, ast.ImportFrom))]
    function = find_entry_point(statements)
    if function is None:
        return
    parameters = [node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)]
    if parameters not in ([], ["tools"]):
        return
    for statement in statements:
        if statement is not function and uses_name(statement, function.name):
            return
    arguments = "tools" if parameters else ""
    call = ast.parse(f"{function.name}({arguments})")
    ast.increment_lineno(call, function.lineno - 1)
    tree.body.extend(call.body)


def wrap_in_function(tree: ast.Module, top_level: list[ast.AST]) -> ast.Module:
    """Makes a script that has a top-level `return` the body of a function. The script's names stay global."""
    wrapper = ast.parse("async def __script__(): pass\n__returned__ = __script__()")
    function = wrapper.body[0]
    assert isinstance(function, ast.AsyncFunctionDef)
    module_imports = []
    function.body = []
    for statement in tree.body:
        if isinstance(statement, ast.ImportFrom) and must_be_at_module_level(statement):
            module_imports.append(statement)
        else:
            function.body.append(statement)
    wrapper.body = [*module_imports, *wrapper.body]

    # Python lets an annotated name be declared global only if its annotation is not marked as simple.
    for node in top_level:
        if isinstance(node, ast.AnnAssign):
            node.simple = 0
    global_names = {"__last__", *find_local_names(wrapper)}
    function.body.insert(0, ast.Global(sorted(global_names)))
    return wrapper


def find_local_names(wrapper: ast.Module) -> list[str]:
    """The local variables of the one function in `wrapper`, as the compiler finds them."""
    module_code = compile(ast.fix_missing_locations(wrapper), SCRIPT_FILE, "exec", dont_inherit=True)
    function_code = next(constant for constant in module_code.co_consts if isinstance(constant, types.CodeType))
    return [name for name in function_code.co_varnames + function_code.co_cellvars if name.isidentifier()]


def must_be_at_module_level(statement: ast.ImportFrom) -> bool:
    return statement.module == "__future__" or statement.names[0].name == "*"


def parse(code: str) -> ast.Module:
    try:
        return ast.parse(code, SCRIPT_FILE)
    except IndentationError:
        return ast.parse(textwrap.dedent(code), SCRIPT_FILE)


def compile_script(tree: ast.Module, code: str) -> types.CodeType:
    # Searching the text first spares most scripts a walk through the tree.
    if "await" in code:
        AllowAwaitingAnything().visit(tree)
    call_unused_entry_point(tree)
    capture_last_expression(tree.body)
    if "return" in code:
        top_level = list(top_level_nodes(tree.body))
        if any(isinstance(node, ast.Return) for node in top_level):
            tree = wrap_in_function(tree, top_level)
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    compiled: types.CodeType = compile(ast.fix_missing_locations(tree), SCRIPT_FILE, "exec", flags, dont_inherit=True)
    return compiled


def run_if_coroutine(value: Any, *, needs_loop: bool) -> Any:
    """Runs a coroutine to its end. Without an event loop of ours, the script is free to start its own."""
    if not isinstance(value, types.CoroutineType):
        return value
    if needs_loop:
        import asyncio

        return asyncio.run(value)
    try:
        value.send(None)
    except StopIteration as end:
        return end.value
    raise RuntimeError("the code awaits something that nothing can finish")


def run(code: str, tools: Tools) -> str:
    """Runs a script and gives its value as JSON. Whatever the script raises is passed on."""
    main = types.ModuleType("__main__")
    sys.modules["__main__"] = main
    sys.modules["tools"] = tools  # type: ignore[assignment]
    scope = vars(main)
    scope.update(tools=tools, ToolError=ToolError, ExactNumber=ExactNumber, __awaitable__=awaitable)
    linecache.cache[SCRIPT_FILE] = (len(code), None, code.splitlines(keepends=True), SCRIPT_FILE)
    sys.argv = [SCRIPT_FILE]
    # Python would refuse to read or write an integer of over 4300 digits. The script's time limit bounds that work.
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)
    try:
        return encode(evaluate(code, scope))
    finally:
        # The script may have replaced these streams with its own, which have buffers.
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()


def evaluate(code: str, scope: dict[str, Any]) -> Any:
    """The script's value: its `__out`, or else what it returns, or else its last expression."""
    tree = parse(code)
    uses_asyncio = "asyncio" in code
    needs_loop = uses_asyncio and not any(map(starts_event_loop, ast.walk(tree)))
    if uses_asyncio:
        let_asyncio_accept_values()
    value = None
    try:
        run_if_coroutine(eval(compile_script(tree, code), scope), needs_loop=needs_loop)
        value = run_if_coroutine(scope.pop("__returned__", None), needs_loop=needs_loop)
        result = scope.get("__last__") if value is None else value
        # Any event loop of the script's own has ended by now, so a result that is a coroutine can have ours.
        value = run_if_coroutine(result, needs_loop=uses_asyncio)
    except SystemExit as end:
        if end.code not in (None, 0):
            raise
    return scope.get("__out", value)


def explain(error: BaseException) -> ToolError:
    """What the caller is told of an error that the script did not catch."""
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == SCRIPT_FILE]
    message = f"{type(error).__name__}: {error}".removesuffix(": ")
    details: dict[str, Any] = {}
    if isinstance(error, SyntaxError) and error.filename == SCRIPT_FILE and error.lineno:
        lines = [error.lineno]
        message = f"{type(error).__name__}: {error.msg}"
    elif isinstance(error, ToolError):
        request = f"the call to `{error.tool_id}`" if error.tool_id else "a request to `tools`"
        message = f"{request} failed with {error.code}: {error.message}"
        cause = {key: value for key, value in vars(error).items() if value is not None}
        # The script may have put something into the error that cannot be JSON.
        with contextlib.suppress(ValueError):
            details["cause"] = decode(encode(cause))
    elif isinstance(error, (ImportError, OSError)):
        message += "; there is only the standard library here, and files and the network are reached through `tools`"
    if lines:
        message = f"line {lines[-1]}: {message}"
        details["line"] = lines[-1]
    message = replace_lone_surrogates(message)
    if isinstance(error, MemoryError):
        return ToolError("limit_exceeded", message, {"limit": "memory", **details})
    return ToolError("execution_failed", message, details)
