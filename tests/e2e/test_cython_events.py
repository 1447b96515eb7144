"""`krait record --cython-events` over processes that come and go."""

from pythons import on
from traces import build

# krait looks for ended processes once a second, and gives no sign of it.
ENDS_INSIDE_A_CALL = """
import os, time
from shop import traced
if not os.fork():
    time.sleep(1)
    traced.calls_back(lambda: os._exit(0))
os.wait()
while time.process_time() < 3:
    pass
"""


@on("3.13")
def test_the_open_calls_of_an_ended_process_are_released(harness, python):
    profile = harness.record(python, "-c", ENDS_INSIDE_A_CALL, options=["--cython-events"], env=build(harness, python))
    assert profile.stats["calls_unfinished"] == 1
