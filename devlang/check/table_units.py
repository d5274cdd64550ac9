"""What follows a name in a header: a unit, as in `hb (nM)`, or something that makes it another column."""

import re

_QUALIFIED = re.compile(r"(.+?)(?:\s*\(([^()]*)\)|\s*\[([^\[\]]*)\]|\s/\s(.+))")
_SPREAD = re.compile(
    r"(?i)(?!.*(?<!the )(mean|average)).*(?<![^\W_])"
    r"(s\.?d|s\.?e\.?m?|std?\.? ?(dev|err)\w*|std|deviation|err|errors?|ci\d*|cv|iqr|var|variance|σ|sigma"
    r"|uncertainty|p[- ]?val(ue)?|(?-i:n)(?=$|\s+[a-z]{4})|(?-i:N)$)(?![^\W_])"
)
_SYMBOL = re.compile(r"[fpnµμumcdk]?(M|mol|g|[lL]|m|s|Pa|N|V|A|Hz|I?U|Da|J|W)|h|d|[CKF]|um|uM")
_UNIT_WORDS = """
    a u au arb arbitrary unit rfu rlu afu adu mfi od tpm fpkm rpkm cpm umi ppm px pixel el deg degree rad percent pct
    sec second min minute hr hour day week hpf dpf micron molar nanomolar micromolar millimolar nm um mm pm
    molecule copy copie count number read transcript spot cell nucleu nuclei embryo per of total
    intensity fluorescence signal level expression concentration conc amount fraction ratio fold change
    mean average avg median rel relative norm normalised normalized scaled dimensionless mrna rna protein x
"""
_WORDS = frozenset(_UNIT_WORDS.split())


def qualified(header: str) -> tuple[str, str] | None:
    """The name and what follows it, unless that is a measure of spread, as in `hb (sd)`."""
    found = _QUALIFIED.fullmatch(header.strip())
    if not found or _SPREAD.match(after := found[found.lastindex or 0].strip()):
        return None
    return found[1].strip(), after


def has_unit(header: str) -> bool:
    """Whether what follows the name is surely a unit."""
    name, after = qualified(header) or ("", "")
    # Genes are called `Su(s)` and `E(z)`.
    if not name or (header == f"{name}({after})" and len(after) == 1 and after.isalpha() and after != "M"):
        return False
    words = re.findall(r"[^\W\d_¹²³⁰⁴-⁹]+", re.sub(r"\b[nN] *= *\d+", "", after))
    known = (_SYMBOL.fullmatch(word) or {word.casefold(), word.casefold().removesuffix("s")} & _WORDS for word in words)
    return all(known) and not after.isdecimal()
