"""HTTP, to the origins that `allow.http` grants. There are no sockets, so `urllib.request` and its like do not work.

The host adds the operator's `credentials` itself, so a plugin need never hold a secret.
"""

import codecs
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypedDict, Unpack
from urllib.parse import quote, urlencode, urljoin, urlsplit, urlunsplit

from . import _host, _json
from ._errors import ToolError

__all__ = ["Options", "Request", "Response", "get", "post", "request"]

_MAX_REDIRECTS = 10
# How many bytes of a failed response's body its error quotes.
_QUOTED_BODY_SIZE = 1000
# What a request keeps when it is redirected to another origin. Any other header may be a secret.
_HARMLESS_HEADERS = ("accept", "accept-language", "content-type", "user-agent")
_CHARSET = re.compile(r'charset="?([\w-]+)', re.IGNORECASE)
# The characters that a URL's path and query keep unescaped.
_URL_PUNCTUATION = "!$%&'()*+,/:;=?@[]"
_DEFAULT_PORTS = {"http": 80, "https": 443}

_SEE_OTHER = 303
_TOO_MANY_REQUESTS = 429
_REDIRECT_STATUSES = (301, 302, 303, 307, 308)
# After a 301 or 302, browsers drop a POST's body and send a GET, which would pass for success.
_POST_REDIRECT_STATUSES = (303, 307, 308)


@dataclass(frozen=True)
class Request:
    """A request as it is sent. The names of its headers are in lower case."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes


@dataclass(frozen=True)
class Response:
    """What came back, whatever its status.

    Attributes:
        status: The status code.
        body: The whole body.
        headers: Names are in lower case. The values of a repeated header are joined by commas.
        url: Where it came from, after any redirects.
    """

    status: int
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    url: str = ""

    @property
    def text(self) -> str:
        """The body, in the charset that it declares or else in UTF-8."""
        charset = _CHARSET.search(self.headers.get("content-type", ""))
        try:
            return self.body.decode(charset[1] if charset else "utf-8", errors="replace")
        except (LookupError, UnicodeError):
            return self.body.decode(errors="replace")

    def json(self) -> Any:
        """The body as JSON."""
        return _json.loads(self.body.removeprefix(codecs.BOM_UTF8))

    def raise_for_status(self) -> Self:
        """Fails unless the status is 2xx, with the start of the body, and `details.status`."""
        if 200 <= self.status < 300:
            return self
        body_start = self.body[:_QUOTED_BODY_SIZE].decode(errors="replace").strip()
        headers = {"retry_after": self.headers.get("retry-after"), "location": self.headers.get("location")}
        raise ToolError(
            f"{_origin(self.url)} answered with status {self.status}: {body_start}",
            code="rate_limited" if self.status == _TOO_MANY_REQUESTS else "execution_failed",
            details={"status": self.status} | _json.without_empty(headers),
        )


class Options(TypedDict, total=False):
    """What a request may have.

    Attributes:
        params: Are added to the URL's query. A list repeats its key.
        headers: `content-length` is added when it is sent.
        body: Bytes, or text to send as UTF-8.
        json: A value to send as JSON, in place of `body`.
        max_redirects: How many to follow, by default 10. The host checks each against the grant, like any request.
    """

    params: Mapping[str, Any]
    headers: Mapping[str, str]
    body: str | bytes
    json: object
    max_redirects: int


def get(url: str, **options: Unpack[Options]) -> Response:
    """Sends a `GET` request."""
    return request("GET", url, **options)


def post(url: str, **options: Unpack[Options]) -> Response:
    """Sends a `POST` request."""
    return request("POST", url, **options)


def request(method: str, url: str, **options: Unpack[Options]) -> Response:
    """Sends a request, and reads the whole response. An origin that is not granted is `permission_denied`."""
    unknown = options.keys() - Options.__optional_keys__
    if unknown:
        raise TypeError(f"a request has no option `{min(unknown)}`")
    headers = {name.lower(): value for name, value in options.get("headers", {}).items()}
    body = options.get("body", b"")
    if "json" in options:
        body = _json.dumps(options["json"], "json")
        headers.setdefault("content-type", "application/json")
    if isinstance(body, str):
        body = body.encode()
        headers.setdefault("content-type", "text/plain; charset=utf-8")
    url = _normalise(url, urlencode(options.get("params", {}), doseq=True))
    max_redirects = options.get("max_redirects", _MAX_REDIRECTS)
    return _send_following_redirects(Request(method.upper(), url, headers, body), max_redirects)


def _send_following_redirects(request: Request, max_redirects: int) -> Response:
    redirects = 0
    while True:
        response = replace(_host.current.send(request), url=request.url)
        statuses = _POST_REDIRECT_STATUSES if request.method == "POST" else _REDIRECT_STATUSES
        is_redirect = response.status in statuses and "location" in response.headers
        if max_redirects <= 0 or not is_redirect:
            return response
        if redirects == max_redirects:
            raise ToolError(f"{_origin(request.url)} still redirects after {redirects} redirects")
        redirects += 1
        request = _redirected_request(request, response)


def _redirected_request(request: Request, response: Response) -> Request:
    try:
        url = _normalise(urljoin(request.url, response.headers["location"]))
    except (ToolError, ValueError):
        raise ToolError(f"{_origin(request.url)} redirects to no valid URL") from None
    if _origin(url) == _origin(request.url):
        headers = dict(request.headers)
    else:
        headers = {name: value for name, value in request.headers.items() if name in _HARMLESS_HEADERS}
    if response.status == _SEE_OTHER and request.method != "HEAD":
        headers.pop("content-type", None)
        return Request("GET", url, headers, b"")
    return Request(request.method, url, headers, request.body)


def _normalise(url: str, more_query: str = "") -> str:
    """`url` in ASCII, with no fragment."""
    try:
        parts = urlsplit(url)
        authority = parts.netloc
        if not authority.isascii():
            authority = authority.encode("idna").decode()
        authority = authority.lower()
        port = parts.port
        if port is not None and port == _DEFAULT_PORTS.get(parts.scheme):
            authority = authority.rpartition(":")[0]
    except ValueError:
        raise ToolError.invalid_input("the URL's host or port is not valid") from None
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in authority:
        raise ToolError.invalid_input("a URL must start with http:// or https://, and hold no user name or password")
    query = quote(parts.query, _URL_PUNCTUATION)
    if query and more_query:
        query += "&"
    query += more_query
    path = quote(parts.path or "/", _URL_PUNCTUATION)
    return urlunsplit((parts.scheme, authority, path, query, ""))


def _origin(url: str) -> str:
    """As much of a URL as a message may show. The rest may hold a key."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"
