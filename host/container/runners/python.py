# Runs a Python script. This follows the engine's script.py, in one program.
import io
import os
import sys
import threading
from json import loads
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from script import ToolError, Tools, decode, encode, explain, run

PIECE = 4000
MARK = sys.argv.pop().encode()
# Copies, so that nothing that the script does to its own streams disturbs the channel.
requests, replies, turn = os.dup(2), os.fdopen(os.dup(0), "rb"), threading.Lock()


def send(method: str, subject: str, payload: str) -> None:
    message = f"1 {method} {' '.join(subject.split())}\t{payload}".encode()
    for start in range(0, len(message), PIECE):
        os.write(requests, MARK + b"+" + message[start : start + PIECE] + b"\n")
    os.write(requests, MARK + b".\n")


def ask(method: str, subject: str, payload: str) -> str:
    with turn:
        send(method, subject, payload)
        _, status, answer = replies.readline().decode().split(" ", 2)
    if status != "ok":
        raise ToolError(**decode(answer))
    return answer


def serve() -> None:
    source = loads(replies.readline())
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # The script takes over the name `__main__`, and this module has to live on.
    sys.modules["toolcrib_runner"] = sys.modules["__main__"]
    try:
        send("value", "", run(source, Tools(ask)))
    except BaseException as error:
        code, message, details = explain(error)
        send("error", "", encode({"code": code, "message": message, "details": details}))


serve()
