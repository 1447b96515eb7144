"""usage: deep.py DEPTH [generators]. Spins with exactly that many frames, and a distinct name for each."""

import sys
import threading

from truth import spin

OTHER_FRAMES = 5  # three of threading, spin and burn

depth = int(sys.argv[1]) - OTHER_FRAMES
if "generators" in sys.argv:
    source = "".join(f"def f{i}():\n    yield from f{i + 1}()\n" for i in range(1, depth - 1))
    source += f"def f0():\n    list(f1())\ndef f{depth - 1}():\n    yield spin('deep', 0.75)\n"
else:
    source = "".join(f"def f{i}():\n    f{i + 1}()\n" for i in range(depth - 1))
    source += f"def f{depth - 1}():\n    spin('deep', 0.75)\n"
functions = {"spin": spin}
exec(compile(source, "<chain>", "exec"), functions)
sys.setrecursionlimit(20000)
threading.stack_size(64 << 20)
threading.Thread(target=functions["f0"]).start()
