"""spark-submit [Spark's flags] jobs/score.py [the arguments of `sparktree score`]"""

import sys

from sparktree.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["score", *sys.argv[1:]], on_spark=True))
