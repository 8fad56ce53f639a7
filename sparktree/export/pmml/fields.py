"""A PMML document's fields: their types and values, and names that no column of the user's has."""

import datetime as dt
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import IS_MISSING
from sparktree.core.spec import Feature, Label
from sparktree.core.values import float_at_most
from sparktree.export.combiner import Body
from sparktree.export.indexed import CATCH_ALL, CatchAllFeature, index_numbers, is_indexed
from sparktree.export.pmml.xml import apply, constant, element, field_ref

#: The attributes of a field that holds a number, and of one that holds a leaf.
NUMBER = {"optype": "continuous", "dataType": "double"}
LEAF = {"optype": "categorical", "dataType": "integer"}
#: How a branch compares, in predicates and in expressions alike.
OPERATORS = {"<=": "lessOrEqual", ">": "greaterThan", ">=": "greaterOrEqual", "is missing": "isMissing"}

_FUNCTIONS = OPERATORS | {"+": "sum", "EXP": "exp", "GREATEST": "max", "LEAST": "min"}
#: Integers are doubles, because evaluators hold PMML's `integer` in 32 bits and a cut may lie at x.5.
_DATA_TYPES = {"integer": "double", "decimal": "double", "timestamp": "dateTime", "timestamp_ntz": "dateTime"}


class Fields:
    """Declares a document's inputs and outputs, and gathers its derived fields.

    It is also a `combiner.Language`, in which a number gets a name by becoming a derived field.
    """

    def __init__(self, model: FittedModel, sources: Mapping[str, str]) -> None:
        """Names the inputs and the outputs.

        `sources` names the column behind each feature that is derived from a column's text.
        """
        label, nodes, used = model.spec.label, model.nodes, model.used_features
        self._features, self._sources = {feature.name: feature for feature in used}, sources
        asked_if_missing = {model.features[at] for at in set(nodes.feature[nodes.kind == IS_MISSING])}
        self._unlisted = {*asked_if_missing, *sources, *sources.values()}
        self.inputs = self.columns_of(used)
        self._names = {*self._features, *self.inputs}
        self._derived: list[str] = []
        self.label = self.new_name(label.name)
        self.classes = [_text(each) for each in label.classes]
        optype = "continuous" if model.is_regression else "categorical"
        self._label_type = {"optype": optype, "dataType": _label_type(label)}
        #: The names of the outputs that hold each class's probability, and the leaf.
        self.probabilities = [self.new_name(f"probability({each})") for each in self.classes]
        self.leaf = self.new_name("leaf")
        self.prediction_output = element(
            "OutputField", name=self.new_name("prediction"), feature="predictedValue", **self._label_type
        )

    def new_name(self, name: str) -> str:
        """Reserves a name, with as many underscores before it as make it differ from all the others."""
        while name in self._names:
            name = "_" + name
        self._names.add(name)
        return name

    def derive(self, name: str, expression: str, data_type: str = "double") -> str:
        """Adds a derived field, and returns the name that it got."""
        name = self.new_name(name)
        optype = "continuous" if data_type == "double" else "categorical"
        self._derived.append(
            element("DerivedField", expression, name=name, optype=optype, dataType=data_type)
        )
        return name

    def transformations(self) -> str:
        """Writes all the fields that have been derived."""
        return element("LocalTransformations", *self._derived)

    def columns_of(self, features: Sequence[Feature]) -> list[str]:
        """Lists the inputs from which these features are read."""
        return list(dict.fromkeys(self._sources.get(feature.name, feature.name) for feature in features))

    def is_listed(self, feature: Feature) -> bool:
        """Tells whether the feature's categories are declared, which makes any other count as missing.

        They are not if a split asks whether it is missing, which an unseen category is not.
        """
        return feature.categorical and feature.name not in self._unlisted

    def dictionaries(self) -> list[str]:
        """Writes the declarations of the label and the inputs, and of the features derived from inputs."""
        label = element("DataField", *_values(self.classes), name=self.label, **self._label_type)
        inputs = [self._features.get(name) or Feature(name, "string", True) for name in self.inputs]
        prepared = [self._prepared(each) for each in self._features.values() if each.name in self._sources]
        declared = element("DataDictionary", label, *map(self._data_field, inputs))
        return [declared, element("TransformationDictionary", *prepared)] if prepared else [declared]

    def _prepared(self, feature: Feature) -> str:
        """Turns text into the category that the model would see: unpadded, and as any indexer left it."""
        text = field_ref(self._sources[feature.name])
        if feature.padded:
            trimmed = apply("replace", text, constant(r" +\z", "string"), constant("", "string"))
            text = apply("if", apply("isNotMissing", text), trimmed)
        if isinstance(feature, CatchAllFeature):
            labels, other = (
                [constant(each, "string") for each in feature.labels],
                constant(CATCH_ALL, "string"),
            )
            if_present = apply("if", apply("isIn", text, *labels), text, other)
            text = apply("if", apply("isMissing", text), other, if_present)
        return element("DerivedField", text, name=feature.name, optype="categorical", dataType="string")

    def _data_field(self, feature: Feature) -> str:
        values = _values([value_text(each, feature) for each in feature.values if self.is_listed(feature)])
        if data_type(feature) in ("float", "double"):
            values.append(element("Value", value="NaN", property="missing"))
        optype = "categorical" if feature.categorical else "continuous"
        return element("DataField", *values, name=feature.name, optype=optype, dataType=data_type(feature))

    def mining_schema(self, inputs: Sequence[str], has_target: bool = True) -> str:
        """Writes the list of the fields that one model reads, which may be inputs or derived."""
        target = [element("MiningField", name=self.label, usageType="target")] if has_target else []
        return element("MiningSchema", *target, *map(self._mining_field, inputs))

    def _mining_field(self, name: str) -> str:
        feature = self._features.get(name)
        treatment = {"invalidValueTreatment": "asMissing"} if feature and self.is_listed(feature) else {}
        return element("MiningField", name=name, **treatment)

    def double(self, value: float) -> str:
        """Writes a number."""
        return constant(value)

    def apply(self, operator: str, *operands: str) -> str:
        """Writes an operation under PMML's name for it."""
        return apply(_FUNCTIONS.get(operator, operator), *operands)

    def choose(self, whens: Sequence[tuple[str, str]], otherwise: str) -> str:
        """Writes the result of the first pair that holds. Several results must be numbers in rising order.

        The first that holds is then the least, which spares an evaluator a level of nesting for each pair.
        """
        choices = [apply("if", test, result, otherwise) + "\n" for test, result in whens]
        return choices[0] if len(choices) == 1 else apply("min", *choices)

    def let(self, name: str, values: Sequence[str], body: Body) -> str:
        """Derives a field for each number, and writes `body` over those fields."""
        return body([field_ref(self.derive(f"{name} {at}", value)) for at, value in enumerate(values)])


def data_type(feature: Feature) -> str:
    """Returns the PMML type of a feature's input."""
    return "double" if is_indexed(feature) else _DATA_TYPES.get(feature.family, feature.family)


def value_text(value: Any, feature: Feature) -> str:
    """Spells one of the feature's categories or thresholds."""
    if feature.family == "integer" and abs(value) >= 2**53:
        raise SparktreeError(
            f"Column {feature.name!r} is compared with {value}. PMML evaluators compare long integers as "
            "doubles, so the limit for PMML is 2^53."
        )
    if is_indexed(feature):
        return _text(*index_numbers(feature, [value]))
    return _text(float_at_most(value) if feature.family == "float" else value)


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dt.datetime):
        return value.replace(tzinfo=None).isoformat()
    if isinstance(value, float) and math.isinf(value):
        return "INF" if value > 0 else "-INF"
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def _label_type(label: Label) -> str:
    """Returns the label's PMML type. Classes that no PMML type holds exactly are text."""
    if not label.classes:
        return "double"
    if label.family == "integer" and all(abs(each) < 2**31 for each in label.classes):
        return "integer"
    return label.family if label.family in ("boolean", "float", "double") else "string"


def _values(texts: Sequence[str]) -> list[str]:
    return [element("Value", value=text) for text in texts]
