"""Writes a model as CASE expressions: one for each tree, or for each feature of a scorecard."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from sparktree.core.dtypes import NUMBERS
from sparktree.core.fitted import FittedModel
from sparktree.explain.scorecard import feature_points, is_scorecard
from sparktree.explain.view import TreeView
from sparktree.export.combiner import Combiner, Sums
from sparktree.export.limits import require_within
from sparktree.export.outputs import Output
from sparktree.export.sql.blend import BlendWriter
from sparktree.export.sql.dialect import Dialect
from sparktree.export.sql.plain import nested_case, plain_case
from sparktree.export.sql.scorecard import points_case
from sparktree.export.summands import count_written, summands

OUTPUTS = ("prediction", "probability", "leaf")

_CONDITION = re.compile(r"\b(?:WHEN|AND|OR) ")


def case_expression(model: FittedModel, sql: Dialect, wanted: Output) -> str:
    """Writes the output that is wanted, and refuses an expression that the engine could not run."""
    if model.kind == "tree":
        expression = _one_tree(TreeView(model), sql, wanted)
    else:
        expression = sql.kept_uncompiled(_combined(model, sql, wanted), model.num_leaves)
    require_within(sql.max_bytes, len(expression.encode()), "bytes", sql.title)
    require_within(sql.max_conditions, len(_CONDITION.findall(expression)), "conditions", sql.title)
    label = model.spec.label
    needs_type = label.family in NUMBERS or model.depth == 0
    return sql.cast(expression, label.dtype) if wanted.kind == "prediction" and needs_type else expression


def answer_of_sums(model: FittedModel, sql: Dialect, wanted: Output, sums: Sums) -> str:
    """Writes any output but the leaf, from the sums of the trees. Only Spark has the last two kinds."""
    combiner, labels, dtype = Combiner(model, sql), _labels(model, sql), model.spec.label.dtype

    def listed(probabilities: list[str]) -> str:
        return f"array({', '.join(probabilities)})"

    def both(probabilities: list[str]) -> str:
        prediction = sql.cast(combiner.decide(labels, probabilities), dtype)
        return f"named_struct('prediction', {prediction}, 'probabilities', {listed(probabilities)})"

    if wanted.kind == "number":
        return combiner.number(sums, wanted.column)
    if wanted.kind == "prediction":
        return combiner.prediction(sums, labels)
    return combiner.with_probabilities(sums, listed if wanted.kind == "probabilities" else both)


def _one_tree(view: TreeView, sql: Dialect, wanted: Output) -> str:
    """Writes the wanted output of a single tree.

    A row that ends at one node gets that node's result, worked out here. Only the others are combined.
    """
    require_within(sql.max_nodes, count_written(view.tree), "nodes", sql.title)
    results = _results(view, sql, wanted)
    if not view.tree.blends:
        return plain_case(view, sql, results, name_leaves=wanted.kind != "leaf")
    require_within(sql.max_depth, view.tree.depth, "levels", sql.title)
    blended = BlendWriter(sql).leaf(view) if wanted.kind == "leaf" else _combined(view.tree, sql, wanted)
    return f"COALESCE(\n{nested_case(view, sql, results, on_one_line=False)},\n{blended}\n)"


def _results(view: TreeView, sql: Dialect, wanted: Output) -> Sequence[str]:
    """Writes, for each node, the result of a row that ends there."""
    if wanted.kind == "number":
        return [sql.double(number) for number in view.tree.answers[:, wanted.column].tolist()]
    if wanted.kind == "leaf":
        return [str(node) for node in range(len(view))]
    labels = _labels(view.tree, sql)
    return [labels[index] for index in view.decisions.tolist()]


def _combined(model: FittedModel, sql: Dialect, wanted: Output) -> str:
    columns = Combiner(model, sql).columns(wanted)
    if is_scorecard(model) and model.used_features:
        base, cards = feature_points(model)
        model, features = replace(model, base=base), list(zip(model.used_features, cards, strict=True))
        sums = [
            sql.add_up([points_case(sql, feature, points[:, column]) for feature, (points, _) in features])
            for column in columns
        ]
    else:
        require_within(sql.max_nodes, count_written(model, columns), "nodes", sql.title)
        require_within(sql.max_depth, model.depth, "levels", sql.title)
        sums = [_sum(model, sql, column) for column in columns]

    def answer(sums: list[str]) -> str:
        return answer_of_sums(model, sql, wanted, dict(zip(columns, sums, strict=True)))

    dtype = model.spec.label.dtype if wanted.kind == "prediction" else "double"
    return sql.typed(answer(sums) if len(sums) == 1 else sql.let("sums", sums, answer), dtype)


def _sum(model: FittedModel, sql: Dialect, column: int) -> str:
    """Writes the sum, over the trees, of one column of the model's `answers`."""
    trees = summands(model, column)
    if model.kind == "tree":
        return BlendWriter(sql).sum(trees)
    numbers = partial(_results, sql=sql, wanted=Output("number"))
    # This is null if the row blends in any tree. Only such a row pays for the longer form.
    unblended = sql.add_up([nested_case(tree, sql, numbers(tree), on_one_line=True) for tree in trees])
    return f"COALESCE({unblended},\n{BlendWriter(sql).sum(trees)})" if model.blends else unblended


def _labels(model: FittedModel, sql: Dialect) -> list[str]:
    return [sql.literal(each, model.spec.label.family) for each in model.classes]
