"""A child process under ptrace. The recording of snapshots uses it; krait itself never stops a process."""

import ctypes
import os
import signal
import subprocess

TRACEME, CONT, SINGLESTEP, GETREGS, SETOPTIONS = 0, 7, 9, 12, 0x4200
TRACECLONE, EXITKILL = 0x8, 0x100000
ALL_THREADS = 0x40000000
ADDR_NO_RANDOMIZE = 0x40000

# The members of struct user_regs_struct, and then the order of their DWARF numbers.
USER_REGS = """
    r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax rip cs eflags rsp ss fs_base gs_base ds es fs gs
"""
DWARF_ORDER = "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip"

libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.argtypes = [ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p]


def ptrace(request, thread, data=0):
    if libc.ptrace(request, thread, 0, data) < 0:
        raise OSError(ctypes.get_errno(), f"ptrace({request}) failed")


def become_tracee():
    # Addresses that repeat make the snapshots smaller.
    libc.personality(ADDR_NO_RANDOMIZE)
    ptrace(TRACEME, 0)


class Tracee:
    def __init__(self, command, **options):
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, preexec_fn=become_tracee, process_group=0, **options
        )
        os.set_blocking(self.process.stdout.fileno(), False)
        self.thread, _ = os.waitpid(self.process.pid, 0)
        self.has_ended = False
        ptrace(SETOPTIONS, self.thread, TRACECLONE | EXITKILL)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.has_ended:
            return
        os.kill(self.process.pid, signal.SIGKILL)
        while os.waitpid(-self.process.pid, ALL_THREADS)[0] != self.process.pid:
            pass

    def run_to_trap(self, sent_signal=0):
        """Returns what the process printed meanwhile. The thread that trapped is then self.thread."""
        while True:
            ptrace(CONT, self.thread, sent_signal)
            self.thread, status = os.waitpid(-self.process.pid, ALL_THREADS)
            while not os.WIFSTOPPED(status):
                self.has_ended = self.thread == self.process.pid
                assert not self.has_ended, f"{self.process.args} ended before its snapshot"
                self.thread, status = os.waitpid(-self.process.pid, ALL_THREADS)
            if status >> 8 == signal.SIGTRAP:
                return (self.process.stdout.read() or b"").decode()
            # These two stops announce a new thread.
            sent_signal = 0 if os.WSTOPSIG(status) in (signal.SIGTRAP, signal.SIGSTOP) else os.WSTOPSIG(status)

    def step(self):
        ptrace(SINGLESTEP, self.thread)
        while os.WSTOPSIG(os.waitpid(self.thread, ALL_THREADS)[1]) != signal.SIGTRAP:
            ptrace(SINGLESTEP, self.thread)

    def registers(self):
        names = USER_REGS.split()
        values = (ctypes.c_int64 * len(names))()
        ptrace(GETREGS, self.thread, ctypes.addressof(values))
        return dict(zip(names, values))

    def run_handler(self, number):
        """Runs a signal's handler, which must end with a trap, and comes back to the same instruction."""
        before = self.registers()
        printed = self.run_to_trap(number)
        while any(self.registers()[name] != before[name] for name in ("rip", "rsp")):
            self.step()
        return printed
