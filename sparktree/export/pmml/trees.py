"""Writes one tree as a PMML TreeModel, for the rows that end at a single node."""

from collections.abc import Mapping

from sparktree.explain.view import Branch, Split, TreeView
from sparktree.export.pmml.fields import LEAF, NUMBER, OPERATORS, Fields, value_text
from sparktree.export.pmml.xml import TRUE, element, is_value


def whole_tree(view: TreeView, fields: Fields, *more_outputs: str) -> str:
    """Writes a single tree with all its outputs: the probabilities, the leaf, and any more."""
    outputs = [
        element("OutputField", name=name, feature="probability", value=label, **NUMBER)
        for name, label in zip(fields.probabilities, fields.classes, strict=True)
    ]
    leaf = element("OutputField", name=fields.leaf, feature="entityId", **LEAF)
    output = element("Output", *outputs, leaf, *more_outputs)
    return _tree_model(view, fields.classes, fields.mining_schema(fields.inputs), output)


def summand(view: TreeView, fields: Fields) -> str:
    """Writes a tree of an ensemble, which gives one number."""
    inputs = fields.columns_of(view.tree.used_features)
    return _tree_model(view, [], fields.mining_schema(inputs, has_target=False))


def _tree_model(view: TreeView, classes: list[str], *opening: str) -> str:
    def content_of(node: int, *children: str) -> str:
        """Writes what a Node holds after its predicate."""
        return "\n".join([*(_distribution(view, classes, node) if classes else ()), *children])

    def with_predicate(node: int, predicate: str, content: str) -> str:
        score = classes[view.decisions[node]] if classes else float(view.tree.answers[node, 0])
        return element("Node", predicate, content, id=node, score=score, recordCount=view.rows[node])

    def of_split(split: Split, below: Mapping[int, str]) -> str:
        # The first child whose predicate is true is taken, and no comparison with a missing value is true.
        predicates = {branch.child: _predicate(split, branch) for branch in split.asked}
        if split.otherwise:
            predicates[split.otherwise.child] = TRUE
        children = (with_predicate(child, predicate, below[child]) for child, predicate in predicates.items())
        return content_of(split.node, *children)

    return element(
        "TreeModel",
        *opening,
        with_predicate(0, TRUE, view.fold(content_of, of_split)),
        functionName="classification" if classes else "regression",
        noTrueChildStrategy="returnLastPrediction",
    )


def _distribution(view: TreeView, classes: list[str], node: int) -> list[str]:
    counts = view.class_weights[node] * (view.rows[node] / view.weight[node])
    return [
        element("ScoreDistribution", value=label, recordCount=count, probability=probability)
        for label, count, probability in zip(classes, counts, view.tree.answers[node], strict=True)
    ]


def _predicate(split: Split, branch: Branch) -> str:
    feature, name = split.feature, split.feature.name
    if split.asks_missing:
        return element("SimplePredicate", field=name, operator=OPERATORS[branch.operator])
    if branch.operator != "in":
        return is_value(name, value_text(branch.value, feature), OPERATORS[branch.operator])
    # A SimpleSetPredicate would be shorter, but its text has no way to end a value with a backslash.
    each_value = [is_value(name, value_text(value, feature)) for value in branch.value]
    if len(each_value) == 1:
        return each_value[0]
    return element("CompoundPredicate", *each_value, booleanOperator="or")
