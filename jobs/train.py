"""spark-submit [Spark's flags] jobs/train.py [the arguments of `sparktree train`]"""

import sys

from sparktree.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]], on_spark=True))
