"""Burns 0.3 s of CPU in warm_up, ends its warm-up, and burns as much in measured.

With the argument "mark" it touches the start file. Given a number of seconds and its own start
time, it waits that long for measured, and leaves warm_up 0.3 s after the start."""

import math
import os
import sys
import time
from pathlib import Path


def burn(deadline=math.inf):
    left = 0.3
    while left > 0 and time.time() < deadline:
        before = time.process_time()
        sum(range(10000))
        left -= min(time.process_time() - before, 0.01)  # a leap is a pause of the machine


def warm_up(deadline):
    burn(deadline)


def measured():
    burn()


if sys.argv[1] == "mark":
    warm_up(math.inf)
    time.sleep(1.1)  # so that the agent has kept some of the warm-up
    Path(os.environ["KILN_START_FILE"]).touch()
else:
    start = float(sys.argv[2])
    if time.time() < start + 0.3:
        warm_up(start + 0.3)
    time.sleep(float(sys.argv[1]))
measured()
