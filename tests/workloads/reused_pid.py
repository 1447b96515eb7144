"""usage: reused_pid.py PID COMMAND... Runs the command under this very pid. Only for a pid namespace of one's own."""

import ctypes
import os
import signal
import sys

SYS_CLONE3 = 435

wanted = ctypes.c_int(int(sys.argv[1]))
# struct clone_args: exit_signal, set_tid and set_tid_size.
arguments = (ctypes.c_uint64 * 10)(0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0, ctypes.addressof(wanted), 1)
pid = ctypes.PyDLL(None).syscall(ctypes.c_long(SYS_CLONE3), arguments, ctypes.c_size_t(ctypes.sizeof(arguments)))
if pid == 0:
    os.execv(sys.argv[2], sys.argv[2:])
assert pid == wanted.value
sys.exit(os.waitpid(pid, 0)[1])
