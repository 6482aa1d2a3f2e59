"""Find a text file's separator and its header, from its first lines."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, takewhile

from jeffreys import names
from jeffreys.errors import InputError
from jeffreys.io.cleaning import spelling
from jeffreys.io.sheet import HEAD_ROWS, Record, Request, filled, find_header, no_header

_ONLY_NUMBERS = re.compile(r"[-+\d.\s;|,eE]+")
"""A line such as 1,2,3 is not one number, but it is no name either."""
_PROSE = re.compile(r"[^,;|\t]*(, [^,;|\t]*)*")
_FIRST_ROWS = 20  # enough to show how many cells a row has
_ONE_COLUMN = "\x1f"
"""The separator of a file that has none, so that its decimal commas split nothing."""


def split_lines(lines: Iterable[str], separator: str) -> Iterator[Record]:
    """A few rows of any lengths, with the lines on which they start. Arrow splits only rows of one length."""
    lines = (text.rstrip(" \n") + "\n" for text in lines) if separator == " " else lines
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    with suppress(csv.Error):
        for row in reader:
            yield line, row
            line = reader.line_num + 1


def separator_and_header(head: list[str], request: Request) -> tuple[str, Record]:
    """The separator, and the header that it gives."""
    head = head if request.wanted else _without_titles(head)
    start = "".join(head)
    separators = [separator for separator in "\t;|," if separator in start]
    for separator in (*separators, " "):
        if header := _as_r_writes(head, separator, request):
            return separator, header
    headers = {s: h for s in separators if (h := find_header(split_lines(head, s), request)) and len(h[1]) > 1}
    # Spaces also part the words of a title. With no names to go by, words alone do not show that they part cells.
    if all(line > 1 for line, _ in headers.values()) and (spaced := find_header(split_lines(head, " "), request)):
        is_shown = request.wanted or (spaced[0] == 1 and re.search(r'"|(?<!\S)-?[0-9]', start))
        headers |= {" ": spaced} if is_shown and len(spaced[1]) > 1 and _is_regular(head, " ", spaced) else {}
    if len(headers) > 1:
        # Decimal commas, and commas in quoted text, make the first row of data look like a header.
        top = min((header[0] for s, header in headers.items() if _is_regular(head, s, header)), default=HEAD_ROWS)
        # A sentence in a cell may have more semicolons than the header has commas.
        parted = {s: sum(len(row) > 1 for _, row in split_lines(head, s)) for s in headers if headers[s][0] <= top}
        headers = {s: headers[s] for s in parted if 2 * parted[s] > max(parted.values())}
    if headers:
        return max(headers.items(), key=lambda layout: (layout[0] != " ", len(filled(layout[1][1]))))
    header = find_header(split_lines(head, _ONE_COLUMN), request)
    if header and (request.wanted or not (separators and _ONLY_NUMBERS.fullmatch(header[1][0]))):
        return _ONE_COLUMN, header
    likeliest = max(separators, key=lambda separator: sum(separator in line for line in head), default=" ")
    raise no_header(split_lines(head, likeliest), request, request.name)


def _without_titles(head: list[str]) -> list[str]:
    """The lines, with those of a title emptied where its commas would make it look like a header.

    In prose a space follows each comma. It is a title if names follow without such spaces, and then numbers.
    """
    top = sum(1 for _ in takewhile(_PROSE.fullmatch, head))
    below = [row for _, row in islice(split_lines(head[top:], ","), 2)]
    is_title = len(below) == 2 and all(map(spelling.is_word, filled(below[0]))) and any(map(spelling.form, below[1]))
    return ["\n"] * top + head[top:] if is_title and len(filled(below[0])) > 1 else head


def _is_regular(head: list[str], separator: str, header: Record) -> bool:
    """Whether all the rows have as many cells as the header, or all have one more."""
    widths = {len(row) for line, row in split_lines(head, separator) if line > header[0] and row}
    return widths in ({len(header[1])}, {len(header[1]) + 1})


def _as_r_writes(head: list[str], separator: str, request: Request) -> Record | None:
    """The first line, if it is a header as R writes it: names in quotes, over rows that may each start with a name.

    Elsewhere a lone name would be taken for a title, and names that are all numbers for data.
    """
    if len(head) < 2 or 1 in request.skip or not re.fullmatch(f'("[^"]+"[{separator}])*"[^"]+"\n', head[0]):
        return None
    (_, header), *records = islice(split_lines(head, separator), _FIRST_ROWS)
    rows = [row for _, row in records if row]
    if not rows or not set(map(names.folded, request.wanted)) <= set(map(names.folded, header)):
        return None
    if head[1][0] != '"':
        fits = len(header) > 1 and set(map(len, rows)) == {len(header)}
    else:
        # A title in quotes may stand over a header of two names, but neither of those is a number.
        is_title = len(header) == 1 and separator not in " \t" and not any(map(spelling.form, rows[0]))
        fits = not is_title and set(map(len, rows)) == {len(header) + 1}
    return (1, header) if fits else None


def aligned(
    header: list[str], rows: list[Sequence[str]], line: int, quoted: bool, separator: str, request: Request
) -> list[str]:
    """The names over their columns. R's write.table starts each row with a name for which the header has no cell."""
    widths, named = set(map(len, rows)), max(at + 1 for at, name in enumerate(header) if name)
    firsts = [row[0] for row in rows]
    counted = firsts == [str(count + 1) for count in range(len(rows))]
    row_names = (
        widths == {len(header) + 1} and len(set(firsts)) == len(rows) and (quoted or counted or separator == " ")
    )
    if row_names and (quoted or separator in " \t") and any(row[-1] for row in rows):
        request.notes.append("The first cell of each row is read as its name, as R writes it.")
        return ["", *header]
    if (row_names or 0 < max(widths, default=0) < named) and line not in request.accept:
        raise InputError(
            f"Line {line}: the header has {len(header)} cells and the rows have {max(widths)}, so the names may be "
            f"over the wrong columns. Give each column one name, in quotation marks if it holds the separator, or list "
            f"{line} in accept if the first name is over the first cell."
        )
    return header
