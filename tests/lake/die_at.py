"""python die_at.py EVENT ARGUMENTS...: runs `sparktree`, and kills it and its JVM at one moment.

EVENT is one of Python's audit events, which counts when it touches a draft, or `glob:PATTERN`, which
counts when such a file appears. The caller must give this process a process group of its own.
"""

import os
import signal
import sys
import threading
import time
from pathlib import Path

from sparktree.cli.main import main

moment, arguments = sys.argv[1], sys.argv[2:]
assert os.getpgrp() == os.getpid()


def die():
    os.killpg(os.getpid(), signal.SIGKILL)


def on_event(event, details):
    if event == moment and ".sparktree-" in str(details[0]):
        die()


def watch():
    while not any(Path().glob(moment.removeprefix("glob:"))):
        time.sleep(0.005)
    die()


if moment.startswith("glob:"):
    threading.Thread(target=watch, daemon=True).start()
sys.addaudithook(on_event)
sys.exit(main(arguments))
