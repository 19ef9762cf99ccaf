"""Text inside DOT's quotes, in both directions."""

import re
import sys
from html.entities import name2codepoint

# Graphviz decodes backslash escapes and character entities in every label.
_SPECIAL = re.compile(r'["\\&\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff]')
_SHORT = {'"': '\\"', "\\": "\\\\", "&": "&amp;"}
_ESCAPE = re.compile(r'\\(["\\nlr])|&#([0-9]{1,7});|&#[xX]([0-9a-fA-F]{1,6});|&([A-Za-z0-9]{2,8});')


def quote(text: str) -> str:
    """A DOT string that Graphviz shows as exactly this text."""
    return '"' + _SPECIAL.sub(lambda match: _SHORT.get(match[0], f"&#{ord(match[0])};"), text) + '"'


def unescape(text: str) -> str:
    """What Graphviz shows for the text between a label's quotes."""
    return _ESCAPE.sub(_meaning, text)


def _meaning(match: re.Match[str]) -> str:
    escaped, decimal, hexadecimal, entity = match.groups()
    if escaped:
        return "\n" if escaped in "nlr" else escaped
    code = name2codepoint.get(entity, -1) if entity else int(decimal) if decimal else int(hexadecimal, 16)
    return chr(code) if 0 <= code <= sys.maxunicode else match[0]
