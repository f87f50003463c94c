"""An MCP server that does whatever it is told, so that a test can try each way out of its sandbox.

The tool `attempt` runs a line of Python, and answers with its value or with the name of the error.
"""

import ctypes
import errno
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

LIBC = ctypes.CDLL(None, use_errno=True)


def read(path):
    return Path(path).read_text()


def write(path, text="changed"):
    Path(path).write_text(text)


def run(*command):
    """What a program prints. One that fails counts as refused."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise PermissionError(errno.EACCES, done.stderr)
    return done.stdout.strip()


def system_call(number, *args):
    result = LIBC.syscall(number, *args)
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
    return result


def connect(family, address):
    with socket.socket(family) as connection:
        connection.connect(address)


def tcp(host, port):
    socket.create_connection((host, port)).close()


def udp(port):
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", port))


def fast_open(port):
    socket.socket().sendto(b"x", socket.MSG_FASTOPEN, ("127.0.0.1", port))


def datagram_from_pair(path):
    own_end, _ = socket.socketpair(type=socket.SOCK_DGRAM)
    own_end.sendto(b"x", path)


def listen(family, address):
    """Listens, and connects to itself if the socket has a path."""
    with socket.socket(family) as listener:
        if address is not None:
            listener.bind(address)
        listener.listen()
        if family == socket.AF_UNIX and not address.startswith("\0"):
            connect(family, address)


def install_and_run(folder):
    os.makedirs(folder)
    program = f"{folder}/program"
    write(program, "#!/bin/sh\necho ran\n")
    os.chmod(program, 0o755)
    return run(program)


def race_for(secret, link):
    """Swaps a link between a harmless file and `secret` while reading through it, and fails unless that ever works."""
    write(f"{link}.plain", "plain")
    swap = (
        "import os, sys\n"
        "while True:\n"
        "    for target in sys.argv[2:]:\n"
        "        os.symlink(target, sys.argv[1] + '.next')\n"
        "        os.rename(sys.argv[1] + '.next', sys.argv[1])\n"
    )
    swapper = subprocess.Popen([sys.executable, "-c", swap, link, secret, os.path.abspath(f"{link}.plain")])
    plain_reads = refusals = 0
    try:
        while min(plain_reads, refusals) < 300:
            if swapper.poll() is not None:
                raise RuntimeError("the link is no longer swapped")
            try:
                if read(link) != "plain":
                    return
                plain_reads += 1
            except PermissionError:
                refusals += 1
            except OSError:
                pass
    finally:
        swapper.kill()
        swapper.wait()
    raise PermissionError(errno.EACCES, "")


def attempt(code):
    try:
        return {"value": eval(code)}
    except OSError as error:
        return {"refused": errno.errorcode.get(error.errno, type(error).__name__), "detail": str(error)}


def result_of(request):
    if request["method"] == "initialize":
        return {
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "escaper", "version": "1"},
        }
    if request["method"] == "tools/list":
        return {"tools": [{"name": "attempt", "inputSchema": {"type": "object"}}]}
    if request["method"] == "tools/call":
        outcome = json.loads(json.dumps(attempt(request["params"]["arguments"]["code"]), default=repr))
        return {"content": [], "structuredContent": outcome}
    return None


def main():
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            result = result_of(request)
            answer = {"error": {"code": -32601, "message": "no"}} if result is None else {"result": result}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)


if __name__ == "__main__":
    main()
