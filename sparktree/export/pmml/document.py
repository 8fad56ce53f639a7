"""Writes a model as a PMML 4.4 document, with only the core parts of the standard.

A tree that never blends is one TreeModel. A forest or a booster is a chain: sums of TreeModels, and then a
model that combines those sums. The common evaluators do not implement PMML's own ways to blend branches, or
not in full, so a blend is spelled out in derived fields.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sparktree.core.fitted import FittedModel
from sparktree.explain.view import TreeView
from sparktree.export.combiner import Combiner
from sparktree.export.indexed import Indexed, with_indexers
from sparktree.export.limits import require_within
from sparktree.export.outputs import Output
from sparktree.export.pmml.blend import Blend
from sparktree.export.pmml.fields import LEAF, NUMBER, Fields
from sparktree.export.pmml.trees import summand, whole_tree
from sparktree.export.pmml.xml import TRUE, constant, element, field_ref, is_value
from sparktree.export.summands import count_written, summands

MAX_DEPTH = 200
MAX_NODES = 250_000


def to_pmml(model: FittedModel, indexed: Indexed | None = None) -> str:
    """Returns the text of a document whose outputs agree with `predict` on every row."""
    model, sources = _with_prepared_features(with_indexers(model, indexed), indexed or {})
    fields = Fields(model, sources)
    columns = Combiner(model, fields).columns(Output("probabilities"))
    is_chain = model.kind != "tree" and not model.blends
    # Outside a chain, each node holds a number for every class, and ten of those weigh about as much as it.
    nodes = count_written(model, columns) if is_chain else count_written(model) + model.answers.size // 10
    require_within(MAX_NODES, nodes, "nodes", "PMML")
    require_within(MAX_DEPTH, model.depth, "levels", "PMML")
    if is_chain:
        body = _chain(model, fields, columns)
    elif model.blends:
        body = _blending(model, fields, columns)
    else:
        body = whole_tree(TreeView(model), fields, fields.prediction_output)
    header = element("Header", element("Application", name="sparktree"))
    document = element(
        "PMML", header, *fields.dictionaries(), body, xmlns="http://www.dmg.org/PMML-4_4", version="4.4"
    )
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{document}\n'


def _with_prepared_features(model: FittedModel, indexed: Indexed) -> tuple[FittedModel, dict[str, str]]:
    """Renames the features that are derived from a column's text, and returns each new name's column."""
    features, sources = [], {}
    for feature in model.spec.features:
        source = indexed.get(feature.name, feature.name if feature.padded else None)
        if isinstance(source, str):
            feature = replace(feature, name=f"category({feature.name})")
            sources[feature.name] = source
        features.append(feature)
    return replace(model, spec=replace(model.spec, features=tuple(features))), sources


def _chain(model: FittedModel, fields: Fields, columns: list[int]) -> str:
    """Writes a segment that adds up the trees for each column, and a last one that combines their sums."""
    names = {column: fields.new_name(f"sum {column}") for column in columns}
    segments = []
    for column, name in names.items():
        trees = [element("Segment", TRUE, summand(tree, fields)) for tree in summands(model, column)]
        output = element("OutputField", name=name, feature="predictedValue", isFinalResult="false", **NUMBER)
        parts = (
            fields.mining_schema(fields.inputs, has_target=False),
            element("Output", output),
            element("Segmentation", *trees, multipleModelMethod="sum"),
        )
        segments.append(element("Segment", TRUE, element("MiningModel", *parts, functionName="regression")))
    results = _results(model, fields, {column: field_ref(name) for column, name in names.items()})
    last = _last_model(fields, results, list(names.values()), fields.transformations())
    return _mining_model(fields, [*segments, element("Segment", TRUE, last)], "modelChain")


def _blending(model: FittedModel, fields: Fields, columns: list[int]) -> str:
    """Writes the MiningModel of a model that blends.

    A single tree also gets an ordinary TreeModel, which scores the complete rows.
    """
    blend = Blend(model, fields)
    sums = {column: field_ref(fields.derive(f"sum {column}", blend.sum(column))) for column in columns}
    results, when, complete = _results(model, fields, sums), TRUE, []
    if model.kind == "tree":
        results[fields.leaf] = fields.derive("blended leaf", blend.leaf())
        when = is_value(fields.derive("incomplete", blend.is_incomplete(), "boolean"), "true")
        complete = [element("Segment", TRUE, whole_tree(TreeView(model), fields), id="tree")]
    blended = element("Segment", when, _last_model(fields, results, list(results.values())), id="blend")
    return _mining_model(fields, [blended, *complete], "selectFirst", fields.transformations())


def _results(model: FittedModel, fields: Fields, sums: Mapping[int, str]) -> dict[str, str]:
    """Derives the fields that combine the sums, and returns their names by the output that each one fills.

    The label's own field holds the predicted number, or the position of the predicted class.
    """
    combiner = Combiner(model, fields)
    if model.is_regression:
        return {fields.label: fields.derive("result", combiner.number(sums, 0))}
    results = {}

    def derive_all(probabilities: list[str]) -> str:
        for name, probability in zip(fields.probabilities, probabilities, strict=True):
            results[name] = fields.derive(f"combined {name}", probability)
        return combiner.decide([constant(at) for at in range(len(probabilities))], probabilities)

    results[fields.label] = fields.derive("result", combiner.with_probabilities(sums, derive_all))
    return results


def _last_model(fields: Fields, results: Mapping[str, str], inputs: list[str], *transformations: str) -> str:
    """Writes a model that only hands on what the derived fields have worked out."""
    types = dict.fromkeys(fields.probabilities, NUMBER) | {fields.leaf: LEAF}
    outputs = [
        element("OutputField", field_ref(results[name]), name=name, feature="transformedValue", **own)
        for name, own in types.items()
        if name in results
    ]
    opening = fields.mining_schema(inputs), element("Output", *outputs) if outputs else "", *transformations
    result = results[fields.label]
    if not fields.classes:
        table = element(
            "RegressionTable", element("NumericPredictor", name=result, coefficient=1), intercept=0
        )
        return element("RegressionModel", *opening, table, functionName="regression")
    leaves = [element("Node", is_value(result, at), score=label) for at, label in enumerate(fields.classes)]
    return element("TreeModel", *opening, element("Node", TRUE, *leaves), functionName="classification")


def _mining_model(fields: Fields, segments: Sequence[str], method: str, *transformations: str) -> str:
    return element(
        "MiningModel",
        fields.mining_schema(fields.inputs),
        element("Output", fields.prediction_output),
        *transformations,
        element("Segmentation", *segments, multipleModelMethod=method),
        functionName="classification" if fields.classes else "regression",
    )
