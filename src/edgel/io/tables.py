"""Tables of numbers as people type them and spreadsheets save them.

One reader serves cameras, polygons and point pairs. It finds the separator, and copes with decimal commas,
Excel's ``sep=`` line, comments, title rows, a heading, columns of labels, a row of totals, and negative
numbers in brackets.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass
from itertools import pairwise, takewhile
from operator import add

import numpy as np
from numpy.typing import NDArray

from edgel.errors import EdgelError

# In order of preference. None is any run of white space.
_SEPARATORS = (";", "\t", "|", ",", None)
_SEPARATOR_LINE = re.compile(r'\A\s*"?sep=([^\r\n])[^\r\n]*', re.IGNORECASE)
# A spreadsheet's #N/A or #DIV/0! is a lost value, not a comment.
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A).*", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d++[.,]?\d*+|[.,]\d++)(e[-+]?\d++)?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?\d{1,3}(?P<mark>[,. '])\d{3}((?P=mark)\d{3})*(?!(?P=mark))[.,]\d+")
_MAY_BE_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[,.]\d{3}")
_UNIT = re.compile(r"(?<=.)(mm|px|pixels?)$")
_TYPOGRAPHY = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " "}
    | dict.fromkeys("[]()", " ")
)
# Lengths that are not millimetres, as a heading may name them.
OTHER_UNITS = "inch|inches|ft|[cuµ]?m|(?:centi|micro)?met(?:re|er)s?|microns?"
_OTHER_UNIT = re.compile(rf"([xyuv][\W_]+)?(in|{OTHER_UNITS})", re.IGNORECASE)
_SUMMARIES = {"total", "totals", "grandtotal", "sum", "average", "mean", "count"}
# So many lines above the numbers may name their columns.
_HEADINGS = 3
# The separator is chosen on this many lines.
_SAMPLE = 200


@dataclass(frozen=True)
class Row:
    """One line's cells, and the number in each that has one."""

    line: int
    cells: tuple[str, ...]
    numbers: tuple[float | None, ...]

    @property
    def places(self) -> tuple[int, ...]:
        """The columns that hold numbers."""
        return tuple(place for place, number in enumerate(self.numbers) if number is not None)

    @property
    def words(self) -> int:
        """How many cells hold something else."""
        return sum(map(bool, self.cells)) - len(self.places)

    def at(self, places: Collection[int], what: str) -> list[float]:
        """The numbers in these columns, which should be ``what``."""
        if not set(places) <= set(self.places):
            raise self.error(what)
        return [self.numbers[place] or 0.0 for place in places]

    def error(self, what: str) -> EdgelError:
        """The complaint that this line is not ``what``."""
        return EdgelError(f"line {self.line} should be {what}, not {' '.join(self.cells)[:40]}")


def plain_key(key: object) -> str:
    """A name without its letter case and punctuation."""
    return re.sub(r"[\W_]", "", str(key).lower())


def column_name(cell: str) -> str:
    """A heading's :func:`plain_key`, without a trailing ``mm`` or ``px``."""
    return _UNIT.sub("", plain_key(cell)) if re.search(r"\w[\W_]+\w", cell) else plain_key(cell)


def cells(text: str, counts: Container[int]) -> list[str]:
    """The words of one list of numbers, between separators, brackets and quotes.

    Commas are decimal marks if the other separators alone leave one of the expected ``counts`` of numbers.
    """
    spaced = re.findall(r"[^\s;|\"']+", text.translate(_TYPOGRAPHY))
    if len(spaced) in counts and all(map(_NUMBER.fullmatch, spaced)) and "," not in {w[-1] for w in spaced}:
        return [word.replace(",", ".") for word in spaced]
    return [word for group in spaced for word in group.split(",") if word]


def read_rows(text: str, least: int) -> list[Row]:
    """The lines that are not empty, split so that as many as possible have ``least`` numbers."""
    stated = _SEPARATOR_LINE.match(text)
    body = _COMMENT.sub("", text[stated.end() :] if stated else text)
    # With commas between the cells, "(10,20)" is a point.
    negative = r"\((\d[\d.,]*+)\)" if re.search(r"[;\t]", body) else r"\((\d[\d.]*+)\)"
    body = re.sub(rf"(?<![^\s;,|\"]){negative}", r"-\1", body).translate(_TYPOGRAPHY)
    lines = [(number, line) for number, line in enumerate(body.splitlines(), 1) if line.strip()]

    def merit(separator: str | None) -> tuple[int, int]:
        rows = [_row(*line, separator) for line in lines[:_SAMPLE]]
        full = [row for row in rows if len(row.places) >= least]
        unsplit = sum(";" in cell or "\t" in cell for row in full for cell in row.cells)
        return len(full), -unsplit - sum(row.words for row in full)

    separator = stated[1] if stated else max(_SEPARATORS, key=merit)
    rows = [row for row in (_row(*line, separator) for line in lines) if any(row.cells)]
    while rows and any(plain_key(cell) in _SUMMARIES for cell in rows[-1].cells):
        rows.pop()
    _check_decimal_marks(rows)
    return rows


def read_columns(text: str, columns: Mapping[str, Collection[str]]) -> NDArray[np.float64]:
    """(N, len(columns)) numbers, found by a heading if there is one, or else by their position.

    Args:
        columns: For each column, its name in messages and its spellings, as :func:`column_name` gives them.
    """
    what, rows = f"the numbers {', '.join(columns)}", read_rows(text, len(columns))
    for row in takewhile(lambda row: not row.places, rows):
        if len(stated := list(filter(_OTHER_UNIT.fullmatch, row.cells))) > 1:
            raise EdgelError(f"line {row.line} gives the unit {stated[0]}: convert to pixels or millimetres")
    for start, heading in enumerate(rows):
        places = _named_places(heading, columns)
        if places:
            # Files that were joined repeat their heading.
            data = [row for row in rows[start + 1 :] if row.cells != heading.cells and not _is_units(row)]
            return np.array([row.at(places, what) for row in data]).reshape(-1, len(columns))
    table, kept = below_title(rows, len(columns), what), list(rows[-1].places)
    if len(kept) > len(columns) and len(table) > 1 and (np.diff(table[:, 0]) == 1).all():
        table, kept = table[:, 1:], kept[1:]  # The rows' own numbers.
    while len(kept) > len(columns) and len(table) > 1 and np.ptp(table[:, -1]) == 0:
        table, kept = table[:, :-1], kept[:-1]  # A height, or a flag, that is the same for all.
    if len(kept) > len(columns):
        raise EdgelError(f"it has {len(kept)} columns of numbers: head the right ones {', '.join(columns)}")
    above = text.splitlines()[: rows[-len(table)].line - 1]
    return table[:, _order(above, columns, kept, len(rows[-1].cells))]


def _order(
    above: list[str], columns: Mapping[str, Collection[str]], kept: list[int], width: int
) -> list[int]:
    """Which of the kept places is each column, by what comments and partial headings above the numbers say.

    A name that is out of its usual place is an error, unless all are named.
    """
    headings = []
    for number, line in [(number, line) for number, line in enumerate(above, 1) if line.strip()][-_HEADINGS:]:
        words = re.split(
            r"[,;\t|]" if re.search(r"[,;\t|]", line) else " +", line.rpartition(":")[2].strip(" ")
        )
        words = words[words[0] == "#" and len(words) != width :]
        if len(words) in (width, len(kept)):
            names = tuple(words[place] for place in kept) if len(words) == width else tuple(words)
            headings.append(Row(number, names, ()))
    # One line may have the axes, and the next their units.
    for first, second in pairwise(list(headings)):
        headings.append(Row(first.line, tuple(map(plain_key, map(add, first.cells, second.cells))), ()))
    if places := next(filter(None, (_named_places(heading, columns) for heading in headings)), None):
        return places
    for heading in headings:
        names = tuple(map(column_name, heading.cells))
        if any(
            set(names) & set(own) and name not in own
            for name, own in zip(names, columns.values(), strict=True)
        ):
            raise EdgelError(
                f"line {heading.line} leaves the columns' order in doubt: head them {', '.join(columns)}"
            )
    return list(range(len(columns)))


def below_title(rows: list[Row], least: int, what: str) -> NDArray[np.float64]:
    """The numbers of the rows, without any title or heading above them, or labels beside them."""
    patterns = Counter(row.places for row in rows if len(row.places) >= least and not _is_prose(row))
    patterns = patterns or Counter(row.places for row in rows if len(row.places) >= least)
    if not patterns:
        raise EdgelError(f"it has no line of {what}")
    ((places, _),) = patterns.most_common(1)
    start = next(index for index, row in enumerate(rows) if row.places == places)
    for row in rows[:start]:
        is_damaged_data = len(row.cells) == len(rows[start].cells) and set(row.places) & set(places)
        if is_damaged_data or not _is_prose(row):
            raise row.error(what)
    for row in rows[start:]:
        if row.places != places:
            raise row.error(what)
    return np.array([row.at(places, what) for row in rows[start:]])


def _is_units(row: Row) -> bool:
    return all(plain_key(cell) in ("", "mm", "px", "pixel", "pixels") for cell in row.cells)


def _is_prose(row: Row) -> bool:
    return row.words >= len(row.places)


def _named_places(heading: Row, columns: Mapping[str, Collection[str]]) -> list[int]:
    """Where each column is, or nothing if this line does not name them all, each once."""
    names = [column_name(cell) for cell in heading.cells]
    places: list[int] = []
    for spellings in columns.values():
        matches = [
            [i for i, name in enumerate(names) if name == one and i not in places] for one in spellings
        ]
        found = next(filter(None, matches), [])
        if len(found) != 1:
            return []
        places += found
    return places


def _row(number: int, line: str, separator: str | None) -> Row:
    if separator is None:
        words = re.findall(r'"[^"]*"|\S+', line)
    else:
        words = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    stripped = tuple(word.strip(" \t\"'") for word in words)
    return Row(number, stripped, tuple(map(_number, stripped)))


def _number(cell: str) -> float | None:
    if grouped := _GROUPED.fullmatch(cell):
        cell = cell.replace(grouped["mark"], "")
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) and cell[-1] != "," else None


def _check_decimal_marks(rows: list[Row]) -> None:
    """``1,234`` may be thousands unless other cells show decimal commas, and then ``1.234`` may be."""
    numeric = [(row, row.cells[place]) for row in rows for place in row.places]
    commas = [cell for _, cell in numeric if cell.rfind(",") > cell.rfind(".")]
    has_points = any(cell.rfind(".") > cell.rfind(",") for _, cell in numeric)
    is_decimal = any(
        not _MAY_BE_GROUPED.fullmatch(cell) or (len(cell) > 6 and not has_points) for cell in commas
    )
    for row, cell in numeric:
        if _MAY_BE_GROUPED.fullmatch(cell) and ("." if is_decimal else ",") in cell:
            raise EdgelError(
                f"line {row.line}: {cell} may be {re.sub('[,.]', '', cell)} or {cell.replace(',', '.')}: "
                "use one decimal mark, and none for thousands"
            )
