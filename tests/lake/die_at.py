"""python die_at.py EVENT ARGUMENTS...: runs `sparktree`, and kills it and its JVM at one moment.

EVENT is one of Python's audit events, which counts when it touches a job's hidden folder; `glob:PATTERN`,
which counts when such a file appears; or `move:N`, just before the Nth file or folder is moved.
With `linger` nothing is killed: the job makes the file `publishing`, and dawdles over its first move. With
`pause:N` it makes that file and stops with SIGSTOP, just before its Nth move.
The caller must give this process a process group of its own.
"""

import os
import signal
import sys
import threading
import time
from itertools import count
from pathlib import Path

from sparktree.cli.main import main
from sparktree.io.filesystem import HadoopPlace, LocalPlace

moment, arguments = sys.argv[1], sys.argv[2:]
assert os.getpgrp() == os.getpid()


def die(*_):
    os.killpg(os.getpid(), signal.SIGKILL)


def on_event(event, details):
    if event == moment and ".sparktree-" in str(details[0]):
        die()


def watch():
    while not any(Path().glob(moment.removeprefix("glob:"))):
        time.sleep(0.005)
    die()


def counted(move):
    def counting(place, other):
        number = next(moves)
        if moment == f"move:{number}":
            die()
        if moment == f"pause:{number}":
            Path("publishing").touch()
            os.killpg(os.getpid(), signal.SIGSTOP)
        if moment == "linger" and number == 1:
            Path("publishing").touch()
            time.sleep(6)
        return move(place, other)

    return counting


moves = count(1)
for kind in (LocalPlace, HadoopPlace):
    kind.move = counted(kind.move)
if moment.startswith("glob:"):
    threading.Thread(target=watch, daemon=True).start()
sys.addaudithook(on_event)
sys.exit(main(arguments))
