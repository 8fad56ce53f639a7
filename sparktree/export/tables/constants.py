"""Writes large constants in Spark SQL."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparktree.core.dtypes import format_value
from sparktree.export.sql.dialects import SPARK


def constant(value: Any, schema: str) -> str:
    """Writes nested lists or an array as one literal, which Spark reads once, while it plans the query."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=np.ndarray.tolist)
    return f"from_json({SPARK.text(text)}, '{schema}')"


def typed_array(values: Sequence[Any], dtype: str) -> str:
    """Writes values of any type as an array. They travel as text, which Spark casts back without loss."""
    texts = [format_value(each, "double") for each in values]
    return f"CAST({constant(texts, 'array<string>')} AS array<{SPARK.type_name(dtype)}>)"
