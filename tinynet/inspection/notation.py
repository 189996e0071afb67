"""Spell mathematics in ASCII, as one would type it: σ² · Wᵀ becomes sigma^2 * W.T."""

import re
import unicodedata
from itertools import groupby

from tinynet.text import escaped

SYMBOLS = {
    "·": "*", "⋅": "*", "×": "*", "⊙": "*", "÷": "/", "−": "-", "±": "+/-", "ᵀ": ".T",
    "≤": "<=", "≥": ">=", "≠": "!=", "≈": "~=", "←": "<-", "→": "->", "∞": "inf",
    "Σ": "sum", "∑": "sum", "∏": "product", "√": "sqrt", "∂": "d", "∇": "grad ", "‖": "||",
    "½": "(1/2)", "¼": "(1/4)", "λ": "lambda", "ŷ": "y_hat", "…": "...", "—": "-",
    "\N{EN DASH}": "-", "\N{PRIME}": "'", "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "\N{COMBINING CIRCUMFLEX ACCENT}": "_hat", "\N{COMBINING MACRON}": "_bar",
}  # fmt: skip
GREEK = "\u0391-\u03a9\u03b1-\u03c9"  # the capitals and the small letters, as ranges for a regex


def in_ascii(text: str) -> str:
    """A character with no such spelling is written as Python would escape it."""
    text = re.sub(r"√(\w+)", r"√(\1)", text)
    # Letters that become words must not run into their neighbours: βx is "beta x".
    text = re.sub(f"(?<=[{GREEK}])(?=[A-Za-z{GREEK}])|(?<=[A-Za-z])(?=[{GREEK}])", " ", text)
    parts = []
    for mark, characters in groupby(text, _level):
        spelled = "".join(map(_spell, characters))
        parts.append(f"{mark}({spelled})" if mark and len(spelled) > 1 else mark + spelled)
    return "".join(parts)


def _level(character: str) -> str:
    """What introduces a raised or lowered character; nothing for one on the line."""
    if character in SYMBOLS:
        return ""
    kind = unicodedata.decomposition(character).partition(" ")[0]
    return {"<super>": "^", "<sub>": "_"}.get(kind, "")


def _spell(character: str) -> str:
    if character not in SYMBOLS:
        character = unicodedata.normalize("NFKC", character)  # such as ² to 2
    if character in SYMBOLS:
        return SYMBOLS[character]
    if re.fullmatch(f"[{GREEK}]", character):
        name = unicodedata.name(character, "?").split()[-1]
        return name.title() if character.isupper() else name.lower()
    return escaped(character)
