"""Runs a program on what looks like a poorer system: `without.py FEATURE PROGRAM ARGS...`.

A seccomp filter makes the feature's system call fail, as an older kernel or a container's profile does.
"""

import ctypes
import errno
import os
import platform
import struct
import sys

IS_X86 = platform.machine() == "x86_64"
CALLS = {
    "landlock": (444, errno.ENOSYS),
    "namespaces": (272 if IS_X86 else 97, errno.EPERM),
    "seccomp": (317 if IS_X86 else 277, errno.EINVAL),
}
LOAD_NUMBER, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
FAIL, ALLOW = 0x0005_0000, 0x7FFF_0000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, FILTER_MODE = 22, 38, 2

number, error = CALLS[sys.argv[1]]
instructions = [
    (LOAD_NUMBER, 0, 0, 0),
    (JUMP_IF_EQUAL, 0, 1, number),
    (RETURN, 0, 0, FAIL | error),
    (RETURN, 0, 0, ALLOW),
]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in instructions))
program = struct.pack("HP", len(instructions), ctypes.addressof(code))
libc = ctypes.CDLL(None)
assert libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
assert libc.prctl(PR_SET_SECCOMP, FILTER_MODE, program, 0, 0) == 0
os.execv(sys.argv[2], sys.argv[2:])
