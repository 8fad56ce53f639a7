"""The rules for cells of CSV and JSON Lines files, which Spark's writer and Arrow's both follow."""

import re

#: The key in a column's metadata which says that it holds JSON text, to be written as it is.
IS_JSON = "sparktree.json"
_TIMES = {
    "timestampformat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampntzformat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}
#: The writer options of each text format. Spark's own defaults would drop microseconds, trim cells, escape
#: quotes with backslashes and leave out null fields.
DEFAULTS = {
    "json": {**_TIMES, "ignorenullfields": "false"},
    "csv": {
        **_TIMES,
        "header": "true",
        "escape": '"',
        "ignoreleadingwhitespace": "false",
        "ignoretrailingwhitespace": "false",
    },
}
_SPACE = r"[ \t\n\x0b\f\r]*"
_NUMBER_OR_PHONE = "[-+][-0-9 \u00a0.,'()/%$€£¥₹]*" + r"(?:e[-+]?[0-9]+|(?:x|ext\.? ?)[0-9]+)?"
#: A spreadsheet runs text that matches the first pattern, unless it also matches the second. Python, Java
#: and Arrow all read these patterns alike.
STARTS_A_FORMULA = rf"^(?:{_SPACE}[-+=@]|[\t\r])"
IS_HARMLESS = rf"(?i)^{_SPACE}(?:{_NUMBER_OR_PHONE}|[-+]inf(?:inity)?|[-+]*){_SPACE}$"


def defused(text: str) -> str:
    """Puts a ' before text that a spreadsheet would run as a formula."""
    return f"'{text}" if re.match(STARTS_A_FORMULA, text) and not re.match(IS_HARMLESS, text) else text
