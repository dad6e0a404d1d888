import asyncio
import html
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from nessie.protocol.review import Diff, Hunk
from nessie.protocol.text import visible
from nessie.server.console import highlighting
from nessie.server.console.diff_rows import Row, piece
from nessie.server.console.painting import paint


def test_a_huge_line_of_invisible_characters_comes_whole_in_bounded_pieces():
    text = "a\u200b" * 100_000
    diff = Diff(change="c", form="text", hunks=[Hunk(old_start=1, new_start=1, lines=[f"+{text}\n"])])
    start, shown = 0, ""
    while start is not None:
        part = piece(diff, start)
        assert sum(len(paint(row)) for row in part.rows) < 1_200_000
        start, shown = part.following, shown + "".join(row.text for row in part.rows)
    assert shown == text


stretches = st.lists(st.tuples(st.integers(-5, 30), st.integers(-5, 30), st.just("word")))


@settings(deadline=None)
@given(st.text("<>&\"' a\u202e\r\U000e0041"), stretches, stretches)
def test_whatever_the_colours_a_row_shows_exactly_its_text(text, colours, emphasis):
    markup = paint(Row("+", text, colours=colours, emphasis=emphasis))
    assert html.unescape(re.sub("<[^>]*>", "", str(markup))) == visible(text)


def test_a_file_that_keeps_the_lexer_busy_stays_plain_and_spares_those_before_it():
    ordinary, endless = [Row("+", "import os")], [Row("+", "class " + "/* " * 600) for _ in range(400)]
    asyncio.run(highlighting.colour([("a.py", ordinary), ("a.java", endless)]))
    assert ordinary[0].colours == [[0, 6, "keyword"]]
    assert not any(row.colours for row in endless)
