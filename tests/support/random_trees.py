"""Seeded random trees over every column type, and rows that sit on and beside their cuts."""

import datetime as dt
import math
import random
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import starts_of
from sparktree.core.dtypes import arrow_type
from sparktree.core.fitted import FittedBooster, FittedForest
from sparktree.core.nodes import CUT, GROUPS, IS_MISSING, LEAF, Nodes
from sparktree.core.spec import Feature, Label, Slot, Spec
from sparktree.loading import predictor_of
from sparktree.tree import Tree

AWKWARD = [
    *["a,b", "O'Neil", "<b>", '"', "\\", "two\nlines", '""', "?", "", " padded ", "年齢", "😀", "a.b", "a`b"],
    *["${env:HOME}", "$\\{x}", "\\%_", "'); DROP TABLE t; --", "*/", "]]>&amp;", "\r\t", ":x {y} %s", "NULL"],
]
_DAYS = [dt.date(1960, 2, 29), dt.date(1999, 12, 31), dt.date(2000, 1, 1), dt.date(2024, 3, 31)]
_MOMENTS = [dt.datetime(1969, 12, 31, 23, 59, 59, 999999), dt.datetime(2024, 3, 31, 2, 30, 0, 1)]
_INSTANTS = [moment.replace(tzinfo=dt.timezone.utc) for moment in [*_MOMENTS, dt.datetime(9000, 1, 1)]]
_FLOATS = [float(np.float32(number)) for number in (-2.5, 0, 0.1, 16777216)]

#: Each holds the values that its tests can use. The names are awkward on purpose.
FEATURES = (
    Feature("a.b", "double", False, (-math.inf, -1e-9, 0.0, 0.1, 0.30000000000000004, 1.6e308)),
    Feature("年齢", "float", False, tuple(_FLOATS)),
    Feature("a`b", "int", False, (-3, 0.5, 7, 7.5)),
    Feature("count", "decimal(12,2)", False, (Decimal("-0.015"), Decimal("0.10"), Decimal("19.99"))),
    Feature("node", "decimal(30,20)", False, (Decimal("0.1"), Decimal("1234.5678901234567"))),
    Feature("weight", "date", False, tuple(_DAYS)),
    Feature('say "${x}"', "timestamp", False, tuple(_INSTANTS)),
    Feature("O'Neil\\", "timestamp_ntz", False, tuple(_MOMENTS)),
    Feature("two\nlines", "string", True, tuple(sorted(AWKWARD))),
    Feature("<b>", "string", True, ("a", "b", "c")),
    Feature("v", "boolean", True, (False, True)),
    Feature("k", "smallint", True, (-1, 0, 1, 200)),
    Feature("prediction", "double", True, (0.0, 0.1, *map(float, range(1, 12)), math.inf)),
    Feature("select", "float", True, tuple(_FLOATS)),
    Feature("a b", "date", True, tuple(_DAYS)),
    Feature("a_b", "decimal(5,1)", True, (Decimal("-1.0"), Decimal("0.1"), Decimal("2.5"))),
    Feature("*", "timestamp", True, tuple(_INSTANTS[:2])),
    Feature("char", "string", True, (" a", "a", "b"), padded=True),
)
#: Longs that a double cannot tell from their neighbours.
WIDE_FEATURES = (
    Feature("wide cuts", "bigint", False, (-(2**63), 2.5, 2**53, 2**53 + 3, 2**63 - 2)),
    Feature("wide ids", "bigint", True, (5, 2**53, 2**53 + 2, 2**62)),
)
_COLOURS = ("red", "O'Neil", "blue", "green")
#: Features that lie inside columns, or as numbers in them. `as_stored` puts them there.
SLOTTED_FEATURES = (
    Feature("c.age", "int", False, (18, 30.5), Slot("c", fields=("age",))),
    Feature("c.a.b.${x}", "string", True, ("A", "a", "b"), Slot("c", fields=("a.b", "${x}"))),
    Feature("sizes[0]", "double", False, (0.0, 0.1), Slot("sizes", 0, in_array=True)),
    Feature("sizes[1]", "double", False, (-1.0, 2.5), Slot("sizes", 1, in_array=True)),
    Feature("colour", "string", True, tuple(sorted(_COLOURS[:3])), Slot("colour", None, _COLOURS)),
)
LABELS = (
    Label("label", "string", ("no", "yes")),
    Label("label", "string", tuple(sorted(AWKWARD))),
    Label("label", "int", (-1, 200, 404)),
    Label("label", "double"),
    Label("label", "boolean", (False, True)),
    Label("label", "date", tuple(_DAYS)),
    Label("label", "float", tuple(_FLOATS)),
    Label("label", "decimal(5,1)", (Decimal("0.1"), Decimal("2.0"))),
    Label("label", "bigint", (1, 2**53 + 1, 2**62)),
    Label("label", "timestamp", tuple(_INSTANTS)),
    Label("label", "string", ("only",)),
)


def random_tree(seed, features=FEATURES, label=None, depth=4, stop=0.25, widest=4, missing="blend"):
    """Small whole counts, so that classes often tie. `stop` is the chance that a node ends early."""
    rng = random.Random(seed)
    label = label or LABELS[seed % len(LABELS)]
    tests, depths = [], [0]
    for level in depths:
        ends = level == depth or (level > 0 and rng.random() < stop)
        tests.append(_LEAF if ends else _random_test(rng, features, widest))
        depths += [level + 1] * tests[-1][3]
    tree = _with_counts(rng, Spec(tuple(features), label), tests)
    for node in np.flatnonzero(tree.nodes.blends()) if missing == "branch" else ():
        tree.nodes.default[node] = rng.randint(1, tree.nodes.child_count[node])
    return Tree.from_json(tree.to_json())


def varied_tree(seed, features=FEATURES, **shape):
    """Goes through the labels, the ways with missing values and the ways to decide, as the seed counts up."""
    tree = random_tree(seed, features, missing=("blend", "branch", "branch", "blend")[seed % 4], **shape)
    if seed % 7 == 6:  # Only some tests blend.
        tree.nodes.default[:] = np.where(
            tree.nodes.blends() | (tree.nodes.default > 0), tree.nodes.depth % 2, 0
        )
    return Tree.from_json(_deciding(tree, seed).to_json())


def varied_ensemble(seed, features=FEATURES, label=None, depth=3, **shape):
    """Goes through forests, boosters and scorecards, with every link, as the seed counts up."""
    label, kind = label or LABELS[seed % len(LABELS)], ("forest", "booster", "forest", "scorecard")[seed % 4]
    missing = "blend" if seed % 5 == 0 else "branch"
    depths = [1, 0, 1, 1, 1] if kind == "scorecard" else [depth, 0, depth, depth - 1]
    if kind == "scorecard":
        features, missing = features[seed % 3 :: 3], "branch"
    trees = [
        random_tree(9 * seed + at, features, label, own, missing=missing, **shape)
        for at, own in enumerate(depths)
    ]
    spec, (first, *others) = Spec(tuple(features), label), [tree.nodes.copy() for tree in trees]
    nodes = first.subtrees(np.append(0, first.append(*others)))
    model = FittedForest(spec, nodes, trees[0].smoothing, trees[0].costs)
    classes = len(label.classes)
    if kind != "forest" and classes != 1:
        link = {0: ("identity", "log")[seed // 4 % 2], 2: "logistic"}.get(classes, "softmax")
        random_numbers = np.random.default_rng(seed).normal(
            size=(len(nodes) + 1, classes if classes > 2 else 1)
        )
        nodes = replace(nodes, stats=random_numbers[1:])
        codes = sum(len(feature.values) + 2 for feature in model.used_features)
        training = {"band_rows": [1] * codes} if kind == "scorecard" else {}
        model = FittedBooster(spec, nodes, 0.0, model.costs, training, base=random_numbers[0], link=link)
    return predictor_of(_deciding(model, seed))


def _deciding(model, seed):
    if model.classes:
        model = replace(model, positive=seed % len(model.classes))
        if seed % 3 == 0:  # Many small leaves lie exactly on such a threshold.
            model = replace(model, costs=None, threshold=(0.25, 0.5, 1 / 7)[seed // 3 % 3])
    return model


def branching(tree):
    """The tree, with missing values sent down the first or the second branch of each test in turn."""
    nodes = tree.nodes.copy()
    tests = np.flatnonzero(nodes.blends())
    nodes.default[tests] = 1 + np.arange(len(tests)) % 2
    return replace(tree, nodes=nodes)


def chain_tree(depth, label=LABELS[2]):
    """Cuts x at 0, 1, 2, …, one under the other."""
    spec = Spec((Feature("x", "double", False, tuple(map(float, range(depth)))),), label)
    tests = [test for cut in range(depth) for test in ((CUT, 0, cut + 1, 2, {}), _LEAF)]
    return _with_counts(random.Random(0), spec, [*tests, _LEAF])


def wide_tree(branches, label=LABELS[2]):
    """One test with a branch for each category."""
    spec = Spec((Feature("x", "string", True, tuple(f"c{each:07}" for each in range(branches))),), label)
    test = (GROUPS, 0, 0, branches, {each + 1: each for each in range(branches)})
    return _with_counts(random.Random(0), spec, [test, *[_LEAF] * branches])


def full_tree(depth, label=LABELS[2]):
    """Every leaf is at `depth`, under cuts and groups on ten columns."""
    numbers = [Feature(f"n{i}", "double", False, tuple(cut / 255 for cut in range(1, 255))) for i in range(5)]
    texts = [Feature(f"s{i}", "string", True, tuple(f"c{c:02}" for c in range(6 * i + 2))) for i in range(5)]
    return random_tree(0, [*numbers, *texts], label, depth, stop=0, widest=2)


def random_rows(tree, rows, seed=0, missing=0.15):
    """An Arrow table of every feature: its values, their neighbours, unseen categories, nulls and NaN."""
    rng = random.Random(seed)
    columns = {}
    for feature in tree.spec.features:
        gaps = [None, math.nan] if feature.family in ("float", "double") else [None]
        others = _others(feature)
        gaps, pool = ([*gaps, *others], feature.values) if feature.categorical else (gaps, others)
        cells = [rng.choice(gaps if rng.random() < missing or not pool else pool) for _ in range(rows)]
        columns[feature.name] = pa.array(cells, arrow_type(feature.dtype))
    return pa.table(columns)


def with_awkward_rows(model, table, rows, seed=0):
    """A table's features, followed by `random_rows`, which lie on cuts or hold nulls and unseen values."""
    awkward = random_rows(model, rows, seed)
    return pa.concat_tables([table.select(awkward.column_names).cast(awkward.schema), awkward])


def indexed_model(missing):
    """A tree on a column from StringIndexer(handleInvalid="keep"), raw rows, and its names for them."""
    branches = {"red": 1.0, "blue": 2.0, "__unknown": 3.0, ("green", None)[: 1 + (missing == "branch")]: 7.0}
    tree = Tree.from_dict({"colour_index": branches}, regression=True)
    slot = Slot("colour_index", names=("red", "blue", "green", "rare", "__unknown"))
    tree = replace(tree, spec=replace(tree.spec, features=(replace(tree.spec.features[0], slot=slot),)))
    known = ["red", "blue", "green", "rare"]
    raw, names = [*known, "new", None], [*known, "__unknown", "__unknown"]
    return tree, pa.table({"colour": raw}), pa.table({"colour_index": names})


def as_stored(tree, rows):
    """Random rows of a tree that has all of `SLOTTED_FEATURES`, with those in the columns that hold them."""
    age, text, first, second, colour = (rows[each.name].to_pylist() for each in SLOTTED_FEATURES)
    structs = [{"age": one, "a.b": {"${x}": other}} for one, other in zip(age, text, strict=True)]
    arrays = [[one] if other is None else [one, other] for one, other in zip(first, second, strict=True)]
    numbers = [each and float(_COLOURS.index(each) if each in _COLOURS else 3) for each in colour]
    plain = {each.name: rows[each.name] for each in tree.spec.features if not each.slot}
    return pa.table({**plain, "c": structs, "sizes": arrays, "colour": numbers})


def retyped_rows(wide=True):
    """A tree, and rows whose columns hold other number types than they did in training."""
    integer, double, single, codes = FEATURES[2], FEATURES[0], FEATURES[1], FEATURES[11]
    now = [
        (integer, pa.float64(), [-3.0, -2.5, 0.5, 0.6, 7.0, 7.25, 7.5, 8.0, math.nan]),
        (integer, pa.decimal128(9, 2), [Decimal(each) for each in ("-3", "0.5", "0.51", "7", "7.5", "8")]),
        (double, pa.float32(), [0.1, 0.3, 0.0, -1.0, math.nan]),
        (double, pa.int64(), [-1, 0, 1]),
        (single, pa.float64(), [0.1, 0.100000002, 0.10000001, 16777217.0, 16777219.0]),
        (codes, pa.float64(), [-1.0, -0.0, 0.5, 200.0, math.nan]),
        *[(WIDE_FEATURES[0], pa.float64(), [2.0**53, 2.0**53 + 2, 2.0**53 + 4, 2.0**63, math.nan])] * wide,
    ]
    features = [replace(feature, name=f"x{at}") for at, (feature, _, _) in enumerate(now)]
    rng = random.Random(0)
    columns = {
        f"x{at}": pa.array(rng.choices([*pool, None], k=400), kind) for at, (_, kind, pool) in enumerate(now)
    }
    return random_tree(1, features, LABELS[3], depth=6, stop=0, widest=2), pa.table(columns)


#: A test is (kind, feature, cut, branches, {code: branch}).
_LEAF = (LEAF, 0, 0, 0, {})


def _random_test(rng, features, widest):
    index = rng.randrange(len(features))
    count = len(features[index].values)
    if rng.random() < 0.12:
        return IS_MISSING, index, 0, 2, {}
    if not features[index].categorical:
        return CUT, index, rng.randint(1, count), 2, {}
    codes = rng.sample(range(1, count + 1), rng.choice([count, rng.randint(2, count)]))
    branches = rng.randint(2, min(widest, len(codes)))
    return GROUPS, index, 0, branches, {code: at % branches for at, code in enumerate(codes)}


def _with_counts(rng, spec, tests):
    classes, size = len(spec.label.classes), len(tests)
    nodes = Nodes.leaves(np.zeros(size), np.zeros((size, classes or 1)), np.zeros(size, np.int64))
    nodes.kind, nodes.feature, nodes.cut, nodes.child_count = np.array([test[:4] for test in tests]).T.copy()
    nodes.first_child = 1 + starts_of(nodes.child_count)
    for node in np.flatnonzero(nodes.kind == LEAF):
        nodes.weight[node] = rng.choice([1, 2, 2, 4, 7])
        for _ in range(int(nodes.weight[node])):
            nodes.stats[node, rng.randrange(classes or 1)] += 1 if classes else rng.uniform(-50, 100)
    for level in reversed(nodes.split_levels()):
        nodes.weight[level] = nodes.sum_children(level, nodes.weight)
        nodes.stats[level] = nodes.sum_children(level, nodes.stats)
    nodes.rows = nodes.weight.copy()
    if not classes:
        nodes.stats /= nodes.weight[:, None]
    grouped = np.flatnonzero(nodes.kind == GROUPS)
    lookups = [(owner, *entry) for owner, node in enumerate(grouped) for entry in tests[node][4].items()]
    nodes.set_lookups(grouped, *np.array(lookups, np.int64).reshape(-1, 3).T)
    costs = None
    if classes > 1 and rng.random() < 0.4:
        costs = np.array(
            [[rng.randint(1, 4) * (a != b) for a in range(classes)] for b in range(classes)], float
        )
    tree = Tree(spec, nodes.subtrees(), rng.choice([0.0, 0.0, 2.0]), costs)
    return Tree.from_json(tree.to_json())


def _others(feature):
    """The feature's values, as its column can hold them, and the values next to them."""
    values, family = feature.values, feature.family
    if family in ("float", "double"):
        kind = np.float32 if family == "float" else np.float64
        beside = [np.nextafter(kind(value), kind(way)) for value in values for way in (-math.inf, math.inf)]
        # Next to zero lie the subnormal numbers, which some engines refuse to read.
        normal = [float(each) for each in beside if abs(each) > 1e-30]
        return [*values, *normal, -0.0, math.inf, -math.inf]
    if family == "integer":
        return [max(-(2**63), math.floor(value) + step) for value in values for step in (-1, 0, 1)]
    if family == "decimal":
        unit = Decimal(1).scaleb(-arrow_type(feature.dtype).scale)
        return [value.quantize(unit) + step * unit for value in values for step in (-1, 0, 1)]
    if family in ("string", "boolean"):
        return ["never seen", "A", "a  ", " a ", "b\t"] if family == "string" else []
    unit = dt.timedelta(days=1) if family == "date" else dt.timedelta(microseconds=1)
    return [value + step * unit for value in values for step in (-1, 0, 1)]
