"""Parent and child each compile a function after a fork, so the two get the same address and version number."""

import os
import threading

from truth import spin


def fork_and_work():
    child = os.fork()
    name = "in_parent" if child else "in_child_"
    scope = {"spin": spin}
    exec(f"def {name}(): spin('{name}', 0.2)", scope)
    scope[name]()
    if not child:
        os._exit(0)
    os.waitpid(child, 0)


spin("before", 0.1)
thread = threading.Thread(target=fork_and_work)
thread.start()
thread.join()
