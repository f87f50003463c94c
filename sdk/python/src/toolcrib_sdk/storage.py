"""A key-value store that outlives calls and restarts. It needs the grant `allow.storage`.

Values are kept as JSON, so a dataclass comes back as a dict. All callers of the plugin share the store, and calls run
at the same time, so change a value with `update`.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from . import _host, _json

__all__ = ["delete", "get", "keys", "set", "update"]

Value = TypeVar("Value")


def get(key: str, default: Any = None) -> Any:
    """The value under `key`, or `default` if there is none."""
    stored = _host.current.storage_get(_json.safe_text(key))
    return default if stored is None else _json.loads(stored)


def set(key: str, value: object) -> None:
    """Puts `value` under `key`. Past the quota it fails with `limit_exceeded`, and changes nothing."""
    _host.current.storage_set(_json.safe_text(key), _json.dumps(value).encode())


def delete(key: str) -> None:
    """Removes `key`, if it is there."""
    _host.current.storage_delete(_json.safe_text(key))


def update(key: str, change: Callable[[Any], Value], default: Any = None) -> Value:
    """Replaces the value under `key`, or `default`, with what `change` makes of it, and returns the new one.

    If another call gets in between, `change` runs again on that call's value, so no update is lost.
    """
    key = _json.safe_text(key)
    while True:
        stored = _host.current.storage_get(key)
        current = default if stored is None else _json.loads(stored)
        value = change(current)
        if _host.current.storage_swap(key, stored, _json.dumps(value).encode()):
            return value


def keys(prefix: str = "") -> list[str]:
    """All the keys that start with `prefix`, sorted."""
    prefix = _json.safe_text(prefix)
    found: list[str] = []
    last_key = None
    while True:
        page = _host.current.storage_keys(prefix, last_key)
        if not page:
            return found
        found += page
        last_key = page[-1]
