"""Numbers as people type them and spreadsheets save them."""

import re
from collections.abc import Container


def cells(text: str, counts: Container[int]) -> list[str]:
    """The words between separators, brackets and quotes.

    Commas are decimal marks if the other separators alone leave one of the expected ``counts`` of numbers.
    """
    spaced = re.findall(r"[^\s;|\[\]()\"']+", text)
    if len(spaced) in counts and all(re.fullmatch(r"-?\d+(,\d+)?", word) for word in spaced):
        return [word.replace(",", ".") for word in spaced]
    return [word for group in spaced for word in group.split(",") if word]
