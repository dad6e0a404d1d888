"""One row of a diff as markup."""

from itertools import groupby

from markupsafe import Markup

from nessie.server.console.diff_rows import Row
from nessie.server.console.wording import marked


def paint(row: Row) -> Markup:
    """Colours and emphasis only choose classes. Whatever they say, the row's text is there, once and whole."""
    if not (row.colours or row.emphasis):
        return marked(row.text)
    classes = [""] * len(row.text)
    for start, end, name in (*row.colours, *row.emphasis):
        classes[start:end] = [f"{held} {name}" if held else name for held in classes[start:end]]
    parts, at = [], 0
    for names, run in groupby(classes):
        start, at = at, at + len(list(run))
        text = marked(row.text[start:at])
        parts.append(f'<span class="{names}">{text}</span>' if names else text)
    return Markup("".join(parts))
