"""The command `sparktree prune`."""

import json

from sparktree.cli.engine import Run
from sparktree.cli.model import file_to_save, open_model, save_model
from sparktree.core.errors import SparktreeError
from sparktree.explain.display import percent, table
from sparktree.tree import Tree


def run(run: Run) -> None:
    """Saves a smaller tree, or lists the sizes that the tree can be cut back to."""
    args = run.args
    if (args.maxLeaves is None) != (args.output is None) or (args.json and args.output):
        raise SparktreeError(
            "Pass --max-leaves with --output to save a smaller tree, or neither to list the sizes."
        )
    tree = open_model(run)
    if not isinstance(tree, Tree):
        raise SparktreeError(
            f"{args.model} is a {tree.kind}, and only a tree is pruned. Train it with --max-leaves, or get "
            "one small tree that follows it from `sparktree distil`."
        )
    if args.output:
        save_model(run, tree.prune(max_leaves=args.maxLeaves), file_to_save(run, args.output))
    elif args.json:
        print(json.dumps([step._asdict() for step in tree.pruning_path()], indent=2))
    else:
        steps = [[f"{step.leaves:,}", percent(step.kept)] for step in tree.pruning_path()]
        print(table([["leaves", "gain kept"], *steps], ">>"))
