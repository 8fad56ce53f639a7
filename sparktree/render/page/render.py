"""Fills the page's template. The script draws the tree and the rules, and the rest is written here."""

import base64
import hashlib
import json
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from sparktree.core.fitted import FittedModel
from sparktree.core.spec import Feature
from sparktree.explain.captions import Captions, captions_of
from sparktree.explain.display import count, counted, percent, printable, show, some
from sparktree.explain.importances import feature_importances
from sparktree.explain.view import TreeView
from sparktree.export.sql.dialects import get_dialect
from sparktree.render.colours import Colours
from sparktree.render.outline import outline
from sparktree.render.page.data import page_data

MAX_NODES = 20_000

_ONE_RULE = "Every row matches exactly one. A value not seen in training goes where a missing value goes."
_BLENDED = (
    "The tree blends several rules for a row whose tested value is missing or was not seen in training, and "
    "no filter selects that row, unless the rule asks whether the value is missing."
)


def to_html(tree: FittedModel, max_depth: int | None = None, dialect: str = "spark") -> str:
    view, sql = TreeView(tree), get_dialect(dialect)
    lines, captions = list(outline(view, max_depth, MAX_NODES)), captions_of(tree)
    data = json.dumps(page_data(captions, lines, sql), ensure_ascii=False, separators=(",", ":"))
    script, importances = _asset("page.js"), feature_importances(tree)
    folded = f"This page holds {len(lines):,} of the tree's {len(view):,} nodes, and their rules."
    return Template(_asset("page.html")).substitute(
        label=escape(show(view.label.name)),
        summary=escape(_summary(captions)),
        folded=f'<p class="note">{folded}</p>' if len(lines) < len(view) else "",
        legend=_legend(captions),
        importances=_importances(importances),
        task="regression" if tree.is_regression else "classification",
        node_share=escape(captions.rate_name or "Probability" * (not tree.is_regression)),
        rule_share=escape(captions.rate_name or "Confidence"),
        dialect=sql.title,
        coverage=_BLENDED if tree.blends else _ONE_RULE,
        columns=_columns(tree, importances),
        training=_rows([printable(name), _setting(value)] for name, value in tree.training.items()),
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Inside a script element, only "<" can end the text.
        data=data.replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _summary(captions: Captions) -> str:
    tree, rows = captions.view.tree, count(float(captions.view.rows[0]))
    task = "Regression" if tree.is_regression else counted(len(tree.classes), "class", "classes")
    used = f"{len(tree.used_features):,} of {counted(len(tree.features), 'feature')} used"
    return " · ".join([task, captions.headline(), f"{rows} training rows", used])


def _legend(captions: Captions) -> str:
    return "".join(
        f'<li><i class="dot" style="background:{colour}"></i>{escape(meaning)}</li>'
        for colour, meaning in Colours(captions).legend()
    )


def _importances(importances: dict[str, float]) -> str:
    largest = max(importances.values(), default=0)
    items = [
        f'<li><span>{escape(show(name))}</span><span class="bar"><i style="width:{share / largest:.1%}"></i>'
        f"</span><span>{escape(percent(share))}</span></li>"
        for name, share in importances.items()
        if share
    ]
    return "".join(items) or "<li>None</li>"


def _columns(tree: FittedModel, importances: dict[str, float]) -> str:
    """A column that no test uses shows none of its values, even if an older model file holds them."""
    label, used = tree.spec.label, {feature.name for feature in tree.used_features}
    rows = [[show(label.name), label.dtype, "label", "", _listed(label.classes, label.family)]]
    for feature in tree.spec.features:
        is_used = feature.name in used
        values = feature.values if is_used else ()
        importance = percent(importances[feature.name]) if is_used else "not used"
        role = _role(feature, len(values))
        rows.append([show(feature.name), feature.dtype, role, importance, _listed(values, feature.family)])
    return _rows(rows)


def _role(feature: Feature, values: int) -> str:
    role = "categorical" if feature.categorical else "ordered"
    if values:
        role = counted(values, "category", "categories") if feature.categorical else counted(values, "cut")
    if feature.monotone:
        role += ", monotone " + ("rising" if feature.monotone > 0 else "falling")
    slot = feature.slot
    return f"{role}, in slot {slot.index} of {show(slot.column)}" if slot and slot.in_vector else role


def _listed(values: tuple[Any, ...], family: str) -> str:
    return some((show(value, family) for value in values), len(values))


def _setting(value: Any) -> str:
    return "none" if value is None else printable(value) if isinstance(value, str) else show(value)


def _rows(rows: Iterable[list[str]]) -> str:
    return "\n".join("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>" for row in rows)
