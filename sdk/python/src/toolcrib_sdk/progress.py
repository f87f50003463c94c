"""Tells the caller how a long call is going. Both functions do nothing when it is not listening."""

from . import _host, _json

__all__ = ["partial", "report"]


def report(done: float, total: float | None = None, message: str | None = None) -> None:
    """Says that `done` units of work, out of `total` if that is known, are finished."""
    done = float(done)
    if total is not None:
        total = float(total)
    if message is not None:
        message = _json.safe_text(message)
    _host.current.report(done, total, message)


def partial(text: str) -> None:
    """Sends the next piece of output ahead of the result, which must still be whole."""
    _host.current.partial(_json.safe_text(text))
