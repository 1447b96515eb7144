"""Runs inside a traced process, and turns on the events that Cython fires. krait appends the call of arm().

There are no callbacks: one in Python would let threads switch inside Cython code, and any would disturb an exception
that is being set. Nothing here may print or raise, or hold a descriptor that the program could close.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import _thread
import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The ids that are not reserved for debuggers, coverage tools, profilers or optimizers come first.
TOOL_IDS = (4, 3, 5, 0, 1, 2)
ANSWER_SECONDS = 5.0
WATCH_SECONDS = 0.25


def now() -> float:
    """Avoids time.monotonic(), which test libraries freeze."""
    return os.times().elapsed


def ask(directory: str, message: bytes, seconds: float = ANSWER_SECONDS) -> bool:
    """Sends a message, and returns whether krait is still tracing. If it does not answer, it may only be busy."""
    try:
        channel = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
        try:
            channel.settimeout(seconds)
            channel.connect(directory + "/socket")
            channel.send(message, _socket.MSG_NOSIGNAL)
            return channel.recv(1) == b"y"
        finally:
            channel.close()
    except (ConnectionError, FileNotFoundError, PermissionError):
        return False
    except Exception:
        if message == b"armed":
            # The program goes on without its probes. krait finds this message when it catches up.
            ask(directory, b"late", 0)
        return True


class Arming:
    def __init__(self, directory: str, tool: int) -> None:
        self.directory = directory
        self.tool = tool

    @property
    def is_on(self) -> bool:
        return sys.monitoring.get_tool(self.tool) == self.directory

    def begin(self) -> None:
        """Returns when the probes are in place, so that no call is missed."""
        events = sys.monitoring.events
        if self.is_on and ask(self.directory, b"armed"):
            wanted = events.PY_START | events.PY_RESUME | events.PY_YIELD | events.PY_RETURN | events.PY_UNWIND
            sys.monitoring.set_events(self.tool, wanted)
        else:
            self.end()

    def end(self) -> None:
        if self.is_on:
            sys.monitoring.set_events(self.tool, 0)
            sys.monitoring.free_tool_id(self.tool)

    def before_exit(self) -> None:
        """Lets krait open the modules, for their names, while they are still mapped."""
        if self.is_on:
            ask(self.directory, b"exiting")


class Watch:
    """A thread that disarms when krait says so or is gone. It stops during a fork, since Python warns of threads."""

    def __init__(self, arming: Arming) -> None:
        # gevent patches the module that is imported, but not a new copy.
        spec: Any = _thread.__spec__
        self.threads = spec.loader.create_module(spec)
        spec.loader.exec_module(self.threads)
        self.arming = arming
        self.forking = self.threads.RLock()
        self.running: tuple[_thread.LockType, _thread._ThreadHandle] | None = None
        # The deadline is kept across restarts, since frequent forks could stop each thread before its first check.
        self.due = now() + WATCH_SECONDS

    def run(self, stop: _thread.LockType) -> None:
        while self.arming.is_on:
            remaining = self.due - now()
            if remaining > 0:
                if stop.acquire(timeout=remaining):
                    return
            elif ask(self.arming.directory, b"waiting", WATCH_SECONDS):
                self.due = now() + WATCH_SECONDS
            else:
                self.arming.end()
                ask(self.arming.directory, b"disarmed", WATCH_SECONDS)

    def start(self) -> None:
        if self.running or not self.arming.is_on:
            return
        stop = self.threads.allocate_lock()
        stop.acquire()
        # The thread inherits the mask, and so takes no signal that was meant for the program.
        mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())
        try:
            self.running = stop, self.threads.start_joinable_thread(lambda: self.run(stop), daemon=True)
        except RuntimeError:
            self.arming.end()
        finally:
            _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)

    def stop(self) -> None:
        if self.running:
            (stop, thread), self.running = self.running, None
            stop.release()
            thread.join()

    def before_fork(self) -> None:
        self.forking.acquire()
        self.stop()

    def in_parent(self) -> None:
        self.start()
        self.forking.release()

    def in_child(self) -> None:
        self.forking = self.threads.RLock()
        self.start()


def arm(directory: str, expires: bool) -> None:
    """Registers a tool that is named after the directory, and enables its events."""
    names = [sys.monitoring.get_tool(tool) for tool in TOOL_IDS]
    if directory in names:
        ask(directory, b"armed")
        return
    if None not in names:
        ask(directory, b"no tool")
        return
    arming = Arming(directory, TOOL_IDS[names.index(None)])
    sys.monitoring.use_tool_id(arming.tool, directory)
    arming.begin()
    if not arming.is_on:
        return
    os.register_at_fork(after_in_child=arming.begin)
    atexit.register(arming.before_exit)
    if expires:
        watch = Watch(arming)
        watch.start()
        os.register_at_fork(before=watch.before_fork, after_in_parent=watch.in_parent, after_in_child=watch.in_child)
        atexit.register(watch.stop)
