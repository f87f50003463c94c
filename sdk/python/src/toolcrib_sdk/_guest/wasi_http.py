"""One request over `wasi:http`. Each resource is dropped before the one that it came from, or the host would trap."""

import contextlib
from typing import Any
from urllib.parse import urlsplit

from componentize_py_types import Err
from wit_world.imports import outgoing_handler, streams
from wit_world.imports import wasi_http_types as types

from .. import _json
from .._errors import ToolError
from ..http import Request, Response, _origin

_READ_SIZE = 64 * 1024
_REFUSALS = {
    types.ErrorCode_HttpRequestDenied: "is not among the origins that this plugin has been granted",
    types.ErrorCode_DestinationIpProhibited: "is at an address that is not public, and has not been granted",
}
_FAILURES = {
    types.ErrorCode_DnsError: "no such host was found",
    types.ErrorCode_ConnectionRefused: "the connection was refused",
    types.ErrorCode_ConnectionTimeout: "it did not answer in time",
    types.ErrorCode_TlsCertificateError: "its certificate is not trusted, has expired, or is for another name",
}


def send(request: Request) -> Response:
    origin = _origin(request.url)
    content = bytes(memoryview(request.body))
    outgoing = _build_request(request)
    body = outgoing.body()
    try:
        pending = outgoing_handler.handle(outgoing, None)
    except Err as failure:
        raise _to_tool_error(failure.value, origin) from None
    with pending:
        # If the body cannot be sent, the response says why.
        with contextlib.suppress(Err):
            _write_body(body, content)
        with pending.subscribe() as ready:
            ready.block()
        outcome = pending.get().value
    if isinstance(outcome, Err):
        raise _to_tool_error(outcome.value, origin)
    with outcome.value as incoming:
        return Response(incoming.status(), headers=_read_headers(incoming), body=_read_body(incoming, origin))


def _build_request(request: Request) -> Any:
    headers = {name: value for name, value in request.headers.items() if name != "content-length"}
    # Without a length the body would be chunked, which many servers refuse.
    if request.body or request.method in ("POST", "PUT", "PATCH"):
        headers["content-length"] = str(len(request.body))
    fields = types.Fields()
    for name, value in headers.items():
        try:
            fields.append(_json.safe_text(name), _json.safe_text(value).encode())
        except Err:
            problem = f"the header `{name}` cannot be sent: it is reserved, too long, or has a line break"
            raise ToolError.invalid_input(problem) from None
    url = urlsplit(request.url)
    outgoing = types.OutgoingRequest(fields)
    try:
        outgoing.set_method(types.Method_Other(_json.safe_text(request.method)))
        outgoing.set_scheme(types.Scheme_Https() if url.scheme == "https" else types.Scheme_Http())
        outgoing.set_authority(url.netloc)
        outgoing.set_path_with_query(f"{url.path}?{url.query}" if url.query else url.path)
    except Err:
        raise ToolError.invalid_input("the method or the URL cannot be sent") from None
    return outgoing


def _write_body(body: Any, content: bytes) -> None:
    with body.write() as stream, stream.subscribe() as ready:
        sent = 0
        while sent < len(content):
            ready.block()
            writable_size = stream.check_write()
            stream.write(content[sent : sent + writable_size])
            sent += writable_size
    types.OutgoingBody.finish(body, None)


def _read_headers(incoming: Any) -> dict[str, str]:
    headers: dict[str, list[str]] = {}
    with incoming.headers() as fields:
        for name, value in fields.entries():
            headers.setdefault(name.lower(), []).append(value.decode(errors="replace"))
    return {name: ", ".join(values) for name, values in headers.items()}


def _read_body(incoming: Any, origin: str) -> bytes:
    content = bytearray()
    with incoming.consume() as body, body.stream() as stream:
        try:
            while True:
                content += stream.blocking_read(_READ_SIZE)
        except Err as failure:
            if not isinstance(failure.value, streams.StreamError_Closed):
                raise ToolError(f"the response from {origin} broke off after {len(content)} bytes") from None
    return bytes(content)


def _to_tool_error(code: Any, origin: str) -> ToolError:
    refusal = _REFUSALS.get(type(code))
    if refusal is not None:
        return ToolError(f"{origin} {refusal}", code="permission_denied")
    if isinstance(code, types.ErrorCode_InternalError):
        reason = code.value
    else:
        reason = _FAILURES.get(type(code))
    if not reason:
        reason = type(code).__name__.removeprefix("ErrorCode_")
    return ToolError(f"the request to {origin} failed: {reason}")
