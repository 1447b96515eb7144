"""What a running process has used."""

import time


def cpu_seconds(pid: int) -> float:
    """Of all the process's threads. The clock id is what clock_getcpuclockid() would give."""
    return time.clock_gettime(~pid << 3 | 2)
