"""Gene names that a spreadsheet has turned into dates, as it turns `Sept7` into `7-Sep`."""

import datetime
import re

Day = tuple[int, int]  # the month, and the number in the gene's name

_MONTHS = (
    "january", "february", "march mär mrz", "april avr abr", "may mai", "june", "july", "august ago",
    "september set", "october okt ott out", "november", "december dez déc dic",
)  # fmt: skip
_GENE = re.compile(r"([a-z]{3,9})[- ]?(\d{1,2})")
_DAY_FIRST = re.compile(r"(\d{1,2})[-./ ]+([^\W\d]{3,9})\.?(?:[-/ ]\d{2,4})?")
_MONTH_FIRST = re.compile(r"([^\W\d]{3,9})\.?[-./ ]+(\d{1,2})")
_ISO = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?:[ t]00:00(?::00)?)?")
_FIGURES = re.compile(r"(\d{1,2})[-./](\d{1,2})[-./]\d{2,4}(?: 0?0:00(?::00)?)?")
_SERIAL = re.compile(r"[34]\d{4}")
_SERIAL_ZERO = datetime.date(1899, 12, 30)


def _month(word: str) -> int:
    return next((k for k, names in enumerate(_MONTHS, 1) if any(n.startswith(word) for n in names.split())), 0)


def day_of_gene(name: str) -> Day | None:
    found = _GENE.fullmatch(name.casefold())
    return (month, int(found[2])) if found and (month := _month(found[1])) else None


def days_named(text: str) -> list[Day]:
    """What a date that leaves no doubt of its month can have been. `Sept7` may also become September 2007."""
    text = text.casefold()
    if found := _DAY_FIRST.fullmatch(text):
        return [(_month(found[2]), int(found[1]))]
    if found := _MONTH_FIRST.fullmatch(text):
        return [(_month(found[1]), int(found[2]))]
    if found := _ISO.fullmatch(text):
        year, month, day = map(int, found.groups())
        return [(month, day), *[(month, year % 100)] * (day == 1)]
    return []


def days_possible(text: str) -> list[Day]:
    """The same for a date in figures, whose order is unknown, and for a spreadsheet's count of days."""
    if found := _FIGURES.fullmatch(text):
        return [(int(found[1]), int(found[2])), (int(found[2]), int(found[1]))]
    return days_named(str(_SERIAL_ZERO + datetime.timedelta(int(text)))) if _SERIAL.fullmatch(text) else []
