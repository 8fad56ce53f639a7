"""Fills the HTML templates. Every value that goes into one is escaped, so a user's text stays text."""

import base64
import hashlib
from functools import cache
from typing import Any

from sparktree.explain import display


def fill(template: str, /, **values: Any) -> str:
    """Returns the named file of `render/templates`, filled with the values."""
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Any:
    # Executors and served models import this module, but draw no pages and may not have Jinja.
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sparktree.render"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: display.printable(value) if type(value) is str else value,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    spellings = (
        display.count,
        display.counted,
        display.listed,
        display.number,
        display.percent,
        display.show,
    )
    environment.filters |= {spell.__name__: spell for spell in spellings} | {"sha256": _sha256}
    environment.globals["source"] = lambda name: environment.loader.get_source(environment, name)[0]  # type: ignore[union-attr]
    return environment


def _sha256(script: str) -> str:
    """Returns the hash by which a page's security policy allows its own script, and no other."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
