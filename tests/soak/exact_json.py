"""JSON in which no number is rounded. A number with a fraction or an exponent is a `Decimal`, never a `float`."""

import json
from decimal import Decimal
from typing import Any


def loads(text: str | bytes) -> Any:
    return json.loads(text, parse_float=Decimal)


def dumps(value: object) -> str:
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, list):
        items = [dumps(item) for item in value]
        return "[" + ",".join(items) + "]"
    if isinstance(value, dict):
        fields = [f"{json.dumps(key)}:{dumps(item)}" for key, item in value.items()]
        return "{" + ",".join(fields) + "}"
    return json.dumps(value)
