"""What the commands that read a table share: reading DATA as the flags say, and printing a result."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sparktree.cli.engine import Run, spark_is_asked_for
from sparktree.cli.model import open_model
from sparktree.core.errors import NeedsSpark
from sparktree.core.spec import Feature, Label, require_column
from sparktree.io.filesystem import Place, locate
from sparktree.io.options import ReadOptions
from sparktree.io.reading import find_source
from sparktree.io.request import Request, TypedTable, holders

_ROLES = {"weightCol": "weight", "frequencyCol": "frequency", "validationIndicatorCol": "validation"}


class Data:
    """A command's table. Making one checks its header, and `read` does the work."""

    def __init__(self, run: Run, request: Request, name: str | None = None) -> None:
        args, self.run, self.request = run.args, run, request
        options = dict(args.option) | ({} if args.sheet is None else {"sheet": args.sheet})
        # The condition picks the rows of DATA. Another table, such as a reference, is read whole.
        where = None if name else args.where
        reading = ReadOptions(args.format, options, where, dict(args.type), args.missing)
        self.source = find_source(run.spark, name or args.data, reading)
        if self.source.is_text:
            categories = dict.fromkeys(getattr(args, "categoricalCols", None) or [], "category")
            self.source.reading = replace(reading, types={**categories, **reading.types})
        self.source.check_header(request)

    def read(self, **changes: Any) -> TypedTable:
        """Reads the table. `changes` are fields of the request that were not known at first."""
        if self.run.spark is None and spark_is_asked_for(self.run.args):
            raise NeedsSpark("A master or a setting of Spark's is given.")
        return self.source.read(replace(self.request, **changes))


class TrainingData(Data):
    """A table to learn from. A column that will not be used is not judged, so it may hold anything."""

    def __init__(self, run: Run) -> None:
        args = run.args
        roles = _roles(args, args.labelCol)
        features, excluded = args.featureCols or [], args.excludeCols or []
        in_roles, in_features = _holders_of(roles), _holders_of(features)
        left_out = set(map(str.lower, excluded))

        def uses(name: str) -> bool:
            is_feature = name.lower() in in_features if features else name.lower() not in left_out
            return name.lower() in in_roles or is_feature

        required = dict.fromkeys(excluded, "excluded") | dict.fromkeys(features, "feature") | roles
        scratch = Path(run.cleanup.enter_context(TemporaryDirectory(prefix="sparktree-")))
        super().__init__(run, Request(uses, required, scratch=scratch))

    def settings_for(self, table: TypedTable) -> dict[str, Any]:
        """Returns the setting `excludeCols`, without the excluded columns that were not even read."""
        unread = {name.lower() for name in set(table.names) - set(table.rows.schema.names)}
        excluded = self.run.args.excludeCols or []
        return {"excludeCols": [name for name in excluded if name.lower() not in unread]}


class ModelData(Data):
    """A table to apply a model to, and that model.

    Only the columns that the model splits on are read, with those that the flags name. `label` says
    whether the label is "required", "optional" or "unused". `feature` is one more of the model's features to
    read, and `copied` are columns that must be there. `name` is a table to read in the place of DATA.
    """

    def __init__(
        self, run: Run, label: str, feature: str = "", copied: Iterable[str] = (), name: str | None = None
    ) -> None:
        args, self.model = run.args, open_model(run)
        spec, given_label = self.model.spec, getattr(args, "labelCol", None)
        label_name = given_label or spec.label.name
        roles = _roles(args, label_name if label == "required" else given_label)
        extra = feature and require_column(feature, self.model.features, "feature")
        features = [*self.model.used_features, *(each for each in spec.features if each.name == extra)]
        names = [*(each.name for each in features), *(each.slot.column for each in features if each.slot)]
        used = _holders_of([*names, *roles, *([] if label == "unused" else [label_name])])
        plain_features = {each.name: "feature" for each in features if not each.slot}
        required = dict.fromkeys(copied, "such") | plain_features | roles
        known: list[Feature | Label] = [*spec.features, replace(spec.label, name=label_name)]
        request = Request(lambda column: column.lower() in used, required, known, self.model.reading)
        super().__init__(run, request, name)

    def places(self) -> Iterator[Place]:
        """Yields the model's file and the table's, which no output may replace."""
        yield locate(self.run.args.model, self.run.spark)
        yield from self.source.places()

    def ask(self, question: Any, **keywords: Any) -> Any:
        """Reads the rows, and calls a function such as `evaluate` with the columns that the flags name."""
        given = vars(self.run.args)
        columns = {name: given[name] for name in ("labelCol", "weightCol", "frequencyCol") if name in given}
        return question(self.model, self.read().rows, **columns, **keywords)


def _roles(args: Any, label: str | None) -> dict[str, str]:
    """Returns the columns that the flags give a role, each with the word for that role."""
    named = {getattr(args, setting, None): role for setting, role in _ROLES.items()} | {label: "label"}
    return {name: role for name, role in named.items() if name}


def _holders_of(names: Iterable[str]) -> set[str]:
    return {holder for name in names for holder in holders(name)}


def print_result(result: Any, as_json: bool) -> None:
    """Prints a result as text for a person, or as JSON."""
    print(result.to_json() if as_json else result.to_text())
