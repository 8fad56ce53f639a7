"""Writes the lambda functions that take a row's inputs to the output that is wanted."""

from functools import reduce

import numpy as np

from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import LEAF
from sparktree.explain.view import HANDICAP
from sparktree.export.combiner import Combiner
from sparktree.export.limits import require_within
from sparktree.export.outputs import Output
from sparktree.export.sql.dialects import SPARK, UNCOMPILED_TRUE
from sparktree.export.sql.expression import answer_of_sums
from sparktree.export.tables.constants import constant, typed_array
from sparktree.export.tables.layout import Tables
from sparktree.export.tables.walk import to_ends, to_parts, walk

#: Spark holds each number of the tables as an object. This many fit its default heap of 1 GB.
MAX_NUMBERS = 8_000_000

#: A last choice for the `coalesce` of the chains. No row reaches it, but it changes how Spark runs the rest.
#: `UNCOMPILED_TRUE` keeps the walk out of whole-stage code, where it could run ten times as slowly. The
#: subquery stops Spark from scoring rows that the driver holds before it has parsed the tables once for all.
#: The default message would differ between two uses, and Spark 3.5 could then not group by the result.
NEVER_REACHED = f"assert_true((SELECT TRUE) AND {UNCOMPILED_TRUE}, 'never')"


def through(chain: list[str], row: str) -> str:
    """Writes the result of applying each function in turn to `row`, which is an array of one element."""
    return reduce("transform({}, {})".format, chain, row) + "[0]"


class TableScorer:
    """Scores a row by a chain of functions, each of which takes the result of the one before.

    Spark compiles each function into a method of its own, and so none grows too long. A model that blends
    has a second chain, for the rows to which the first gives null.
    """

    def __init__(self, model: FittedModel, wanted: Output) -> None:
        self._model, self._wanted = model, wanted
        self._columns = Combiner(model, SPARK).columns(wanted)
        self._tables = tables = Tables(model)
        numbers = len(tables.next) + 4 * len(tables.splits) + len(model.nodes) * len(self._columns)
        require_within(MAX_NUMBERS, numbers, "numbers in its tables", SPARK.title)
        #: The first function of each chain takes an array of these.
        self.inputs = tables.inputs
        self.chains = [[to_ends(model, tables), *self._from_ends()]]
        if model.blends:
            self.chains.append([to_parts(model, tables), *self._from_parts()])

    def to_plain_leaf(self) -> str:
        """Writes the function from a row to a struct that says where it ends in a single tree.

        `plain_leaf` is that node. For a row that blends it is null, and `blended` has the wanted output.
        """
        blended = through(self.chains[1], "array(x)") if self._model.blends else "NULL"
        found = f"named_struct('plain_leaf', ~n, 'blended', if(isnull(n), {blended}, NULL))"
        root, levels = str(self._tables.positions[0]), f"array_repeat(0, {self._model.depth})"
        return f"x -> {walk(self._tables, root, levels, found)}"

    def _from_ends(self) -> list[str]:
        if self._model.kind == "tree":
            return [f"ends -> {self._result_at('ends[0]')}"]
        return self._combined("ends", "(total, node) -> total + get(numbers, node)")

    def _from_parts(self) -> list[str]:
        if self._wanted.kind == "leaf":
            share = f"part.w * (1 - {SPARK.double(HANDICAP)} * ~part.n)"
            claim = f"named_struct('share', {share}, 'node', ~part.n)"
            return [f"parts -> array_max(transform(parts, part -> {claim})).node"]
        return self._combined("parts", "(total, part) -> total + part.w * get(numbers, ~part.n)")

    def _result_at(self, node: str) -> str:
        """Writes the result of a row that ends at this node of a single tree. All are worked out here."""
        model, kind = self._model, self._wanted.kind
        if kind == "leaf":
            return node
        if kind == "number":
            return f"get({constant(model.answers[:, self._wanted.column], 'array<double>')}, {node})"
        results = {}
        if kind != "probabilities":
            results["prediction"] = typed_array(model.predictions(model.answers), model.spec.label.dtype)
        if kind != "prediction":
            results["probabilities"] = constant(model.answers, "array<array<double>>")
        if kind != "both":
            return f"get({results[kind]}, {node})"
        fields = ", ".join(f"'{name}', get({table}, {node})" for name, table in results.items())
        return f"if(isnull({node}), NULL, named_struct({fields}))"

    def _combined(self, places: str, add: str) -> list[str]:
        """Writes two functions: from the places where a row ends to its sums, and from those onwards."""
        model, wanted = self._model, self._wanted
        can_end = (model.nodes.kind == LEAF) | model.nodes.blends()
        table = constant(np.where(can_end, model.answers.T[self._columns], 0), "array<array<double>>")
        sums = {column: f"sums[{at}]" for at, column in enumerate(self._columns)}
        answer = answer_of_sums(model, SPARK, wanted, sums)
        if wanted.kind == "prediction":
            answer = SPARK.cast(answer, model.spec.label.dtype)
        return [
            f"{places} ->\ntransform({table}, numbers -> aggregate({places}, 0D, {add}))",
            f"sums ->\nif(isnull(sums[0]), NULL, {answer})",
        ]
