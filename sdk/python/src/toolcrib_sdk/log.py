"""The operator's log. What a plugin prints goes there too."""

from . import _host, _json

__all__ = ["debug", "error", "info", "warn"]


def debug(message: object) -> None:
    """Logs detail for the plugin's author. It is hidden by default."""
    _host.current.write_log("debug", _json.safe_text(message))


def info(message: object) -> None:
    """Logs something that the operator may like to know."""
    _host.current.write_log("info", _json.safe_text(message))


def warn(message: object) -> None:
    """Logs that something went wrong, and the call goes on."""
    _host.current.write_log("warn", _json.safe_text(message))


def error(message: object) -> None:
    """Logs that something went wrong, and the call cannot go on."""
    _host.current.write_log("error", _json.safe_text(message))
