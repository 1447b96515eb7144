"""One busy thread, DEPTH frames deep. Each frame is a different function: recursion is cheaper to sample."""

DEPTH = 30


def source() -> str:
    """The program's text. Its first frame is the module, and its last `work`."""
    names = [*(f"level_{i}" for i in range(2, DEPTH)), "work"]
    callers = [f"def {name}(n):\n    return {callee}(n + 1)\n" for name, callee in zip(names, names[1:])]
    work = "def work(n):\n    print('ready', flush=True)\n    while True:\n        n = (n * 31 + 7) % 1009\n"
    return "\n".join([*callers, work, f"{names[0]}(0)\n"])


def is_whole(folded_stack: str) -> bool:
    return "work" in folded_stack and folded_stack.count("level_") == DEPTH - 2
