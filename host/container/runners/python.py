# Runs a Python script outside WebAssembly. This file is appended to plugins/cpython/script.py and run as one program,
# so the two share their top-level names.
#
# A message to the host is `ID METHOD SUBJECT<tab>PAYLOAD`, sent on stderr in the frames that src/frames.rs describes.
# A reply is one line on stdin: `ID STATUS JSON`.
import io
import os
import sys
import threading
from json import loads
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from script import ToolError, Tools, decode, encode, explain, run

# A frame is small enough for a pipe to take at once, so that other output cannot land in the middle of it.
FRAME_SIZE = 4000
MARK = sys.argv.pop().encode()
STDIN = 0
STDERR = 2

# The channel uses copies of the descriptors, so that nothing that the script does to its own streams disturbs it.
requests = os.dup(STDERR)
replies = os.fdopen(os.dup(STDIN), "rb")
# Only one request is open at a time, so its ID is always 1 and the next reply is its own.
request_lock = threading.Lock()


def send_message(method: str, subject: str, payload: str) -> None:
    one_line_subject = " ".join(subject.split())
    message = f"1 {method} {one_line_subject}\t{payload}".encode()
    for start in range(0, len(message), FRAME_SIZE):
        os.write(requests, MARK + b"+" + message[start : start + FRAME_SIZE] + b"\n")
    os.write(requests, MARK + b".\n")


def send_request(method: str, subject: str, payload: str) -> str:
    with request_lock:
        send_message(method, subject, payload)
        _request_id, status, answer = replies.readline().decode().split(" ", 2)
    if status != "ok":
        raise ToolError(**decode(answer))
    return answer


def main() -> None:
    source = loads(replies.readline())
    os.dup2(os.open(os.devnull, os.O_RDONLY), STDIN)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # The script takes over the name `__main__`, and this module has to live on.
    sys.modules["toolcrib_runner"] = sys.modules["__main__"]
    try:
        send_message("value", "", run(source, Tools(send_request)))
    except BaseException as error:
        failure = explain(error)
        report = {"code": failure.code, "message": failure.message, "details": failure.details}
        send_message("error", "", encode(report))


main()
