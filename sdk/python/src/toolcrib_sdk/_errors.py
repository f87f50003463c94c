"""The exceptions with which a call or a build fails."""

from collections.abc import Mapping
from typing import Any


class ToolError(Exception):
    """A failure that is meant for the caller. Unlike any other exception, it is not logged.

    Attributes:
        message: The cause and what would help. A model will read it.
        code: Such as `validation_input`, `permission_denied` or `rate_limited`. The host reports one that it does
            not know as `execution_failed`, with yours in `details.code`.
        details: Facts that a program can act on.
    """

    def __init__(self, message: str, *, code: str = "execution_failed", details: Mapping[str, Any] | None = None):
        super().__init__(message)
        self.message = message
        self.code = code
        self.details = dict(details or {})

    @classmethod
    def invalid_input(cls, message: str) -> "ToolError":
        """An argument is wrong in a way that its schema could not say."""
        return cls(message, code="validation_input")


class DefinitionError(Exception):
    """The plugin is written in a way that cannot be built."""
