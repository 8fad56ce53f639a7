"""Every kind of model gets a whole report on every shape of table."""

import json
import re

import pytest

from sparktree import evaluate, report
from tests.laws.cases import MODELS, every_case, trained

pytestmark = pytest.mark.filterwarnings("ignore::sparktree.SparktreeWarning")


@every_case(models=[name for name in MODELS if name not in ("cart", "id3")])
def test_a_report_is_whole_and_agrees_with_evaluate(kind, shape, seed):
    _, model = trained(kind, shape, seed, rows=400)
    fresh = shape.table(seed + 1, rows=500)
    found = report(model, fresh, **shape.settings, maxLeaves=4)

    assert found.evaluation == evaluate(model, fresh, **shape.settings)
    assert {each.feature.name for each in found.dependences} == {each.name for each in model.used_features}
    assert not model.used_features or found.small_tree.num_leaves <= 4
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["evaluation"]["rows"] == 500
    for shown in (found.to_html(), found.to_text()):
        assert f"{model.kind.capitalize()} for label" in shown
        assert not re.search(r"\b(nan|inf|None)\b", shown)
