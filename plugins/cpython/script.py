"""Runs one script and gives its value as JSON. Containers run this too, on Python 3.9 or later."""

from __future__ import annotations

import ast
import contextlib
import decimal
import itertools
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

FILE = "<script>"
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)

Ask = Callable[[str, str, str], str]
"""Takes a method of `tools`, its subject and its JSON input, and gives JSON or raises `ToolError`."""


class ToolError(Exception):
    """A call that failed."""

    def __init__(self, code: str, message: str, details: Any = None) -> None:
        super().__init__(message)
        self.code, self.message, self.details = code, message, details
        self.tool_id: str | None = None


class Tools:
    """The script's way to the catalogue."""

    ToolError = ToolError

    def __init__(self, ask: Ask) -> None:
        self._ask = ask

    def call(self, tool_id: str | None = None, args: Mapping[str, Any] | None = None, **more: Any) -> Any:
        # After the tool's id, `id` is one of its arguments.
        tool_id = more.pop("id", "") if tool_id is None else tool_id
        try:
            return self._request("call", tool_id, {**(args or {}), **more})
        except ToolError as error:
            error.tool_id = tool_id
            raise

    def chain(self, steps: Iterable[Mapping[str, Any]]) -> Any:
        return self._request("chain", "", steps)

    def search(self, query: str, limit: int = 20) -> Any:
        return self._request("search", query, max(1, min(int(limit), 100)))

    def namespaces(self) -> Any:
        return self._request("namespaces", "", None)

    def describe(self, tool_id: str = "", *, id: str = "") -> Any:
        return self._request("describe", tool_id or id, None)

    def examples(self, tool_id: str = "", *, id: str = "") -> Any:
        return {"examples": self.describe(tool_id or id)["examples"]}

    def _request(self, method: str, subject: str, value: Any) -> Any:
        return decode(
            self._ask(method, whole(str(subject)), encode_input(value, "steps" if method == "chain" else "args"))
        )


def whole(text: str) -> str:
    """Half of a surrogate pair is no character, and cannot leave Python."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class ExactNumber(decimal.Decimal):
    """A number that a float cannot hold. It is a number in JSON, where any other `Decimal` is text."""

    # How it was spelled, if it was read from JSON.
    text: str | None = None

    def __repr__(self) -> str:
        return self.text or str(self)


def staying_exact(operation: Callable[..., Any]) -> Callable[..., Any]:
    """Has a method of `Decimal` give an `ExactNumber`, so that arithmetic does not turn a number into text."""

    def method(*args: Any, **options: Any) -> Any:
        result = operation(*args, **options)
        return ExactNumber(result) if isinstance(result, decimal.Decimal) else result

    return method


ARITHMETIC = """
    __abs__ __add__ __floordiv__ __mod__ __mul__ __neg__ __pos__ __pow__ __radd__ __rfloordiv__ __rmod__ __rmul__
    __round__ __rpow__ __rsub__ __rtruediv__ __sub__ __truediv__ normalize quantize
"""
for operation_name in ARITHMETIC.split():
    setattr(ExactNumber, operation_name, staying_exact(getattr(decimal.Decimal, operation_name)))

# A float has at most this many significant digits.
MOST_DIGITS = 17
# A float holds every decimal of this many significant digits, within its range.
SAFE_DIGITS = 15


def read_decimal(text: str) -> float | ExactNumber:
    """A JSON number that has a fraction or an exponent. It is a float only if that loses nothing."""
    number = float(text)
    if (len(text) <= SAFE_DIGITS and "e" not in text and "E" not in text) or repr(number) == text:
        return number
    try:
        exact = ExactNumber(text)
    except decimal.InvalidOperation:
        raise ValueError(f"the exponent of {text} is too large for Python") from None
    if decimal.Decimal(repr(number)) == exact:
        return number
    digits = len("".join(map(str, exact.as_tuple().digits)).rstrip("0"))
    if digits <= MOST_DIGITS and decimal.Decimal(f"{number:.{digits - 1}e}") == exact:
        return number
    exact.text = text
    return exact


decode = json.JSONDecoder(parse_float=read_decimal).decode

# `Simplifier` has refused cycles by then.
ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))
# Stands before a number's text while that travels as a string. No other string can have it, as it is a lone surrogate.
NUMBER_MARK = "\ud800"
MARKED_NUMBER = re.compile(f'"{NUMBER_MARK}([^"]*)"')


def encode(value: Any) -> str:
    """A script's value as JSON. What would not arrive as it is raises `ValueError`, with its path."""
    return Simplifier(is_for_tool=False).write(value, "value")


def encode_input(value: Any, name: str) -> str:
    """A tool's arguments or a chain's steps as JSON. An error calls them `name`."""
    return Simplifier(is_for_tool=True).write(value, name)


class Refusal(Exception):
    """A value cannot be written. Each container that this passes through puts its step in front of `path`."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path = ""


class Simplifier:
    """Turns one value into the types that JSON has."""

    def __init__(self, *, is_for_tool: bool) -> None:
        self.is_for_tool = is_for_tool
        self.parents: set[int] = set()
        self.has_marks = False

    def write(self, value: Any, name: str) -> str:
        try:
            text = ENCODER.encode(self.plain(value))
        except Refusal as refusal:
            raise ValueError(f"`{name}{refusal.path}` {refusal.problem}") from None
        return MARKED_NUMBER.sub(r"\1", text) if self.has_marks else text

    def plain(self, value: Any) -> Any:
        if isinstance(value, str):
            return value if value.isascii() else checked_text(value)
        if value is None or isinstance(value, int):
            return value
        if isinstance(value, float):
            if not math.isfinite(value):
                raise Refusal(f"is {value}, which JSON does not have")
            return value
        if id(value) in self.parents:
            raise Refusal("contains itself (a circular reference), so it cannot be JSON")
        self.parents.add(id(value))
        simplified = self.members(value.items()) if type(value) is dict else self.plain_object(value)
        self.parents.remove(id(value))
        return simplified

    def plain_object(self, value: Any) -> Any:
        kind = type(value)
        if kind is list:
            return self.items(value)
        if isinstance(value, Mapping):
            return self.members(value.items())
        if (kind.__module__, kind.__name__) == ("sqlite3", "Row"):
            return self.members(zip(value.keys(), value))
        if isinstance(value, decimal.Decimal):
            return self.plain_decimal(value)
        if isinstance(value, Awaitable):
            advice = "await it, or use `await asyncio.gather(…)` for several"
            raise Refusal(f"is a {kind.__name__}, which cannot be JSON: {advice}")
        if isinstance(value, (bytes, bytearray)):
            try:
                return value.decode()
            except UnicodeDecodeError:
                raise Refusal("is bytes that are not UTF-8: use .hex() or base64") from None
        if hasattr(kind, "__dataclass_fields__"):
            from dataclasses import fields

            return self.members((field.name, getattr(value, field.name, None)) for field in fields(value))
        if hasattr(kind, "__members__"):
            return self.plain(value.value)
        if hasattr(kind, "isoformat"):
            return value.isoformat()
        if isinstance(value, (set, frozenset)):
            return sorted(self.items(value), key=set_order)
        if isinstance(value, (Collection, Iterator)) and not isinstance(value, type):
            return self.items(value)
        text = str(value)
        if self.is_for_tool and (callable(value) or text == object.__repr__(value)):
            raise Refusal(f"is a {kind.__name__}, which cannot be JSON")
        return checked_text(text)

    def plain_decimal(self, value: decimal.Decimal) -> str:
        if not value.is_finite():
            raise Refusal(f"is {value}, which JSON does not have")
        if not isinstance(value, ExactNumber):
            return str(value)
        self.has_marks = True
        return NUMBER_MARK + repr(value)

    def items(self, items: Iterable[Any]) -> list[Any]:
        simplified = []
        try:
            for item in items:
                simplified.append(self.plain(item))
        except Refusal as refusal:
            refusal.path = f"[{len(simplified)}]{refusal.path}"
            raise
        return simplified

    def members(self, members: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
        simplified = {}
        for key, item in members:
            name = key if type(key) is str and key.isascii() else self.key_text(key)
            if name in simplified:
                raise Refusal(f"has two keys that are both {ENCODER.encode(name)} as text")
            try:
                simplified[name] = self.plain(item)
            except Refusal as refusal:
                step = f".{name}" if name.isidentifier() else f"[{ENCODER.encode(name)}]"
                refusal.path = step + refusal.path
                raise
        return simplified

    def key_text(self, key: Any) -> str:
        if hasattr(type(key), "__members__"):
            return self.key_text(key.value)
        if hasattr(type(key), "isoformat"):
            return str(key.isoformat())
        if key is None or isinstance(key, int):
            return ENCODER.encode(key)
        return checked_text(key if isinstance(key, str) else str(key))


def checked_text(text: str) -> str:
    """`text` with its surrogate pairs joined. It refuses half of a pair."""
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise Refusal("has half of a character (a lone surrogate)") from None


def set_order(item: Any) -> tuple[int, Any]:
    return (0, item) if isinstance(item, (int, float)) else (1, str(item))


class Forgiving(ast.NodeTransformer):
    """Lets anything be awaited, since `await tools.call(…)` is a habit from JavaScript."""

    def visit_Await(self, node: ast.Await) -> ast.Await:
        self.generic_visit(node)
        node.value = ast.copy_location(ast.Call(ast.Name("__awaitable__", ast.Load()), [node.value], []), node)
        return node


async def awaitable(value: Any) -> Any:
    return await value if isinstance(value, Awaitable) else value


def forgive_asyncio() -> None:
    """Lets what `tools.call` gives stand for a coroutine, in the same spirit."""
    import asyncio

    def soon(value: Any) -> Any:
        return value if isinstance(value, Awaitable) else awaitable(value)

    module: Any = asyncio
    gather, wait_for, as_completed = module.gather, module.wait_for, module.as_completed
    create_task = module.BaseEventLoop.create_task
    module.gather = lambda *values, **options: gather(*map(soon, values), **options)
    module.wait_for = lambda fut, timeout: wait_for(soon(fut), timeout)
    module.as_completed = lambda values, **options: as_completed([soon(it) for it in values], **options)
    module.BaseEventLoop.create_task = lambda loop, coro, **options: create_task(loop, soon(coro), **options)


def starts_loop(node: ast.AST) -> bool:
    if isinstance(node, ast.ImportFrom):
        return node.module == "asyncio" and any(it.name == "run" for it in node.names)
    return isinstance(node, ast.Attribute) and (
        node.attr in ("run_until_complete", "Runner") or ast.unparse(node) == "asyncio.run"
    )


def at_top(statements: Iterable[ast.AST]) -> Iterable[ast.AST]:
    """Every node that is not in a function or a class."""
    for node in statements:
        if not isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.Lambda)):
            yield node
            yield from at_top(ast.iter_child_nodes(node))


def keep_last(statements: list[ast.stmt]) -> None:
    """Has the last expression that runs, in whichever branch that is, leave its value in `__last__`."""
    last = statements[-1] if statements else None
    if isinstance(last, ast.Expr):
        statements[-1] = ast.copy_location(ast.Assign([ast.Name("__last__", ast.Store())], last.value), last)
    elif isinstance(last, ast.If):
        keep_last(last.body)
        keep_last(last.orelse)
    elif isinstance(last, (ast.With, ast.AsyncWith)):
        keep_last(last.body)
    elif isinstance(last, ast.Try):
        for branch in (last.orelse or last.body, *(handler.body for handler in last.handlers)):
            keep_last(branch)


def call_if_only_declared(tree: ast.Module) -> None:
    """Calls a lone function, or a `main` that nothing uses and only definitions follow."""
    statements = [it for it in tree.body if not isinstance(it, (ast.Import, ast.ImportFrom))]
    for last in itertools.takewhile(lambda it: isinstance(it, (*FUNCTIONS, ast.ClassDef)), reversed(statements)):
        if isinstance(last, FUNCTIONS) and (last.name == "main" or len(statements) == 1):
            parameters = [it.arg for it in ast.walk(last.args) if isinstance(it, ast.arg)]
            others = (node for it in statements if it is not last for node in ast.walk(it))
            if parameters in ([], ["tools"]) and not any(
                isinstance(it, ast.Name) and it.id == last.name for it in others
            ):
                call = ast.parse(f"{last.name}({'tools' if parameters else ''})")
                tree.body.extend(ast.increment_lineno(call, last.lineno - 1).body)
            return


def as_function(tree: ast.Module, nodes: list[ast.AST]) -> ast.Module:
    """For a script with a `return` at the top. Its names stay global all the same."""
    shell = ast.parse("async def __script__(): pass\n__returned__ = __script__()")
    function = shell.body[0]
    assert isinstance(function, ast.AsyncFunctionDef)
    only_at_top = [it for it in tree.body if isinstance(it, ast.ImportFrom) and is_only_for_modules(it)]
    function.body = [it for it in tree.body if it not in only_at_top]
    shell.body[:0] = only_at_top
    for node in nodes:
        if isinstance(node, ast.AnnAssign):
            node.simple = 0
    constants = compile(ast.fix_missing_locations(shell), FILE, "exec", dont_inherit=True).co_consts
    compiled = next(it for it in constants if isinstance(it, types.CodeType))
    names = sorted({"__last__", *filter(str.isidentifier, compiled.co_varnames + compiled.co_cellvars)})
    function.body.insert(0, ast.Global(names))
    return shell


def is_only_for_modules(statement: ast.ImportFrom) -> bool:
    return statement.module == "__future__" or statement.names[0].name == "*"


def parse(code: str) -> ast.Module:
    try:
        return ast.parse(code, FILE)
    except IndentationError:
        return ast.parse(textwrap.dedent(code), FILE)


def prepare(tree: ast.Module, code: str) -> types.CodeType:
    if "await" in code:
        Forgiving().visit(tree)
    call_if_only_declared(tree)
    keep_last(tree.body)
    nodes = list(at_top(tree.body)) if "return" in code else []
    if any(isinstance(node, ast.Return) for node in nodes):
        tree = as_function(tree, nodes)
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    compiled: types.CodeType = compile(ast.fix_missing_locations(tree), FILE, "exec", flags, dont_inherit=True)
    return compiled


def finish(value: Any, needs_loop: bool) -> Any:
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
    """The script's value as JSON. It raises whatever the script does."""
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    sys.modules["tools"] = tools  # type: ignore[assignment]
    scope = vars(main)
    scope.update(tools=tools, ToolError=ToolError, ExactNumber=ExactNumber, __awaitable__=awaitable)
    linecache.cache[FILE] = (len(code), None, code.splitlines(keepends=True), FILE)
    sys.argv = [FILE]
    # Python would refuse to read or write an integer of over 4300 digits. The script's time limit bounds that work.
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)
    try:
        return encode(evaluate(code, scope))
    finally:
        # The script may have put streams of its own there, with buffers.
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()


def evaluate(code: str, scope: dict[str, Any]) -> Any:
    tree, has_asyncio, value = parse(code), "asyncio" in code, None
    needs_loop = has_asyncio and not any(map(starts_loop, ast.walk(tree)))
    if has_asyncio:
        forgive_asyncio()
    try:
        finish(eval(prepare(tree, code), scope), needs_loop)
        value = finish(scope.pop("__returned__", None), needs_loop)
        value = finish(scope.get("__last__") if value is None else value, has_asyncio)
    except SystemExit as end:
        if end.code not in (None, 0):
            raise
    return scope.get("__out", value)


def explain(error: BaseException) -> tuple[str, str, dict[str, Any]]:
    """The code, message and details for an error that the script did not catch."""
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == FILE]
    message = f"{type(error).__name__}: {error}".removesuffix(": ")
    details: dict[str, Any] = {}
    if isinstance(error, SyntaxError) and error.filename == FILE and error.lineno:
        lines, message = [error.lineno], f"{type(error).__name__}: {error.msg}"
    elif isinstance(error, ToolError):
        what = f"the call to `{error.tool_id}`" if error.tool_id else "a request to `tools`"
        message = f"{what} failed with {error.code}: {error.message}"
        cause = {key: value for key, value in vars(error).items() if value is not None}
        # The script may have put something into the error that cannot be JSON.
        with contextlib.suppress(ValueError):
            details["cause"] = decode(encode(cause))
    elif isinstance(error, (ImportError, OSError)):
        message += "; there is only the standard library here, and files and the network are reached through `tools`"
    if lines:
        message, details["line"] = f"line {lines[-1]}: {message}", lines[-1]
    if isinstance(error, MemoryError):
        return "limit_exceeded", whole(message), {"limit": "memory", **details}
    return "execution_failed", whole(message), details
