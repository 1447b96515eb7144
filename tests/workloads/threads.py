"""Three hundred threads with a function each. Some compress with the GIL released while the rest run Python."""

import os
import threading
import time
import zlib

from truth import burn, tell

THREADS = 300
DATA = os.urandom(1 << 20)
everyone = threading.Barrier(THREADS)


def squeeze():
    start = time.thread_time()
    while time.thread_time() - start < 0.15:
        zlib.compress(DATA)
    return time.thread_time() - start


def run(number):
    everyone.wait()
    used = squeeze() if number % 100 == 0 else burn(0.003)
    tell(f"worker_{number}", {"tid": threading.get_native_id(), "cpu": used})
    everyone.wait()


exec("".join(f"def worker_{i}(): run({i})\n" for i in range(THREADS)))
for i in range(THREADS):
    threading.Thread(target=globals()[f"worker_{i}"]).start()
