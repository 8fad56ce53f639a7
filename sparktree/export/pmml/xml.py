"""Writes PMML's elements as text. ElementTree would recurse over a deep tree, and lose carriage returns."""

import re
from xml.sax.saxutils import escape, quoteattr

from sparktree.core.errors import SparktreeError

#: The predicate that every row passes.
TRUE = "<True/>"

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def element(tag: str, /, *children: str, **attributes: object) -> str:
    """Writes an element around children that are already XML. The attributes are escaped."""
    start = tag + "".join(f" {key}={quoteattr(_checked(value))}" for key, value in attributes.items())
    return "\n".join([f"<{start}>", *children, f"</{tag}>"]) if children else f"<{start}/>"


def apply(function: str, *arguments: str) -> str:
    """Writes a call of one of PMML's built-in functions."""
    return f'<Apply function="{function}">{"".join(arguments)}</Apply>'


def is_value(field: str, value: object, operator: str = "equal") -> str:
    """Writes the predicate that compares a field with a value."""
    return element("SimplePredicate", field=field, operator=operator, value=value)


def field_ref(name: str) -> str:
    """Writes the expression that reads a field."""
    return element("FieldRef", field=name)


def constant(value: object, data_type: str = "double") -> str:
    """Writes a value as an expression."""
    text = escape(_checked(value), {"\r": "&#13;"})
    return f'<Constant dataType="{data_type}">{text}</Constant>'


def _checked(value: object) -> str:
    if _NOT_XML.search(text := str(value)):
        raise SparktreeError(f"PMML is XML, which cannot hold the control character in {text!r:.80}.")
    return text
