"""Tells the caller how a long call is going. Both functions do nothing when it is not listening."""

from . import _host, _json

__all__ = ["partial", "report"]


def report(done: float, total: float | None = None, message: str | None = None) -> None:
    """Says that `done` units of work, out of `total` if that is known, are finished."""
    _host.current.report(
        float(done), None if total is None else float(total), None if message is None else _json.text(message)
    )


def partial(text: str) -> None:
    """Sends the next piece of output ahead of the result, which must still be whole."""
    _host.current.partial(_json.text(text))
