import base64
import codecs
import tracemalloc

import pytest

from nessie.protocol.model import GIB, KIB, MIB
from tests.executor.workspace.desk import refused

FORMS = [
    ("utf-8", b""),
    ("utf-8", codecs.BOM_UTF8),
    ("utf-16-le", codecs.BOM_UTF16_LE),
    ("utf-16-be", codecs.BOM_UTF16_BE),
]
# In UTF-16, the bytes of a line feed stand inside and across the first three characters.
SAMPLE = "\u0a00\u0100\u0a00 \u4e2d\u6587\r\nsecond \U0001f995\nthird"


def drafted(desk, path):
    return base64.b64decode(desk.read(path, encoding="base64", max_bytes=MIB))


@pytest.mark.parametrize(("codec", "mark"), FORMS)
@pytest.mark.parametrize("max_bytes", [1, 2, 3, 5, 7])
def test_reading_on_from_next_offset_garbles_and_loses_nothing(desk, codec, mark, max_bytes):
    desk.own({"a": mark + SAMPLE.encode(codec)})
    content, offset = "", 0
    while offset is not None:
        result = desk.call("file.read", path="a", offset=offset, max_bytes=max_bytes)
        content, offset = content + result["content"], result["next_offset"]
        assert result["truncated"] == (offset is not None)
    assert content == SAMPLE


@pytest.mark.parametrize(("codec", "mark"), FORMS)
def test_any_offset_and_any_line_start_at_a_character(desk, codec, mark):
    desk.own({"a": (data := mark + SAMPLE.encode(codec))})
    assert all(SAMPLE.endswith(desk.read("a", offset=offset)) for offset in range(len(data) + 2))
    assert desk.read("a", start_line=2, max_lines=1) == "second \U0001f995\n"
    assert desk.read("a", start_line=9) == ""
    assert desk.found("third") == [("a", 3)]


def test_a_huge_file_is_read_in_bounded_memory(desk):
    desk.own({"log": "line\n" * 20 + "x" * (3 * MIB)})
    with (desk.root / "log").open("r+b") as log:
        log.truncate(5 * GIB)
    tracemalloc.start()
    lines = desk.call("file.read", path="log", max_lines=20)
    long_line = desk.call("file.read", path="log", start_line=21, max_lines=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert lines == {
        "content": "line\n" * 20,
        "size": 5 * GIB,
        "truncated": True,
        "next_offset": 100,
        "next_line": 21,
    }
    assert (len(long_line["content"]), long_line["next_offset"]) == (32 * KIB, 100 + 32 * KIB)
    assert peak < 8 * MIB
    with refused("too_large", "draft_bytes"):
        desk.write("log", "more", append=True, encoding="utf-8")
    with refused("too_large"):
        desk.edit("log", "line", "x")


@pytest.mark.parametrize("encoding", [None, "cp1252", "base64"])
def test_a_result_holds_a_mebibyte_at_most(desk, encoding):
    desk.own({"a": b"\x80" * 2 * MIB if encoding else b"x" * 2 * MIB})
    result = desk.call("file.read", path="a", max_bytes=2 * MIB, encoding=encoding)
    assert result["truncated"] and len(result["content"].encode()) <= MIB


def test_read_many_shares_its_room_and_keeps_errors_apart(desk):
    desk.own({"big": "x" * 2 * MIB, "small": "small", "binary": b"\0"})
    big, missing, small, binary = desk.call("file.read_many", paths=["big", "no", "small", "binary"])["files"]
    assert (len(big["content"]), big["next_offset"], small["content"]) == (MIB - 5, MIB - 5, "small")
    assert (missing["error"]["code"], binary["error"]["code"]) == ("not_found", "not_text")


@pytest.mark.parametrize("data", [b"caf\xe9", b"a\0b", "text".encode("utf-16-le"), "text".encode("utf-32")])
def test_other_bytes_are_not_text_and_the_error_points_to_encoding(desk, data):
    desk.own({"a": data})
    for operation, more in [
        ("read", {}),
        ("edit", {"old": "a", "new": "b"}),
        ("write", {"content": "", "append": True}),
    ]:
        with refused("not_text", "encoding"):
            desk.call(f"file.{operation}", path="a", **more)
    assert drafted(desk, "a") == data


@pytest.mark.parametrize(
    "encoding", ["zlib", "bz2_codec", "unicode_escape", "punycode", "idna", "utf-7", "cp9999", "\0"]
)
def test_only_character_sets_are_accepted_as_encodings(desk, encoding):
    desk.own({"a": "a"})
    with refused("invalid_arguments"):
        desk.read("a", encoding=encoding)
    with refused("invalid_arguments"):
        desk.write("a", encoding=encoding)


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\nb\n", "", b"a"),
        (b"a\r\nb\nc\r\nd\r", "b", "1\n2", b"a\r\n1\n2\nc\r\nd\r"),
        (b"a\r\nb\nc\r\n", "c", "1\n2", b"a\r\nb\n1\r\n2\r\n"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
        (b"\xef\xbb\xbffirst\n", "first", "1st", b"\xef\xbb\xbf1st\n"),
        ("a\r\nb".encode("utf-16"), "a\nb", "\u4e2d\nb", "\u4e2d\r\nb".encode("utf-16")),
        (b"a.*b", ".*", r"\1 \g<0> $&", rb"a\1 \g<0> $&b"),
    ],
)
def test_an_edit_changes_only_what_it_matched(desk, before, old, new, after):
    desk.own({"a": before})
    assert desk.edit("a", old, new) == {"replacements": 1}
    assert drafted(desk, "a") == after


def test_an_edit_in_a_named_encoding_keeps_every_other_byte_or_is_refused(desk):
    desk.own({"west": b"caf\xe9 \x80", "east": b"a\x87\x90"})
    desk.edit("west", "caf\u00e9", "th\u00e9", encoding="Windows-1252")
    assert drafted(desk, "west") == b"th\xe9 \x80"
    with refused("invalid_arguments", "4E2D"):
        desk.edit("west", "th", "\u4e2d", encoding="cp1252")
    with refused("not_text"):
        desk.edit("east", "a", "b", encoding="cp932")


def test_an_edit_that_matches_twice_names_the_lines_unless_all_are_meant(desk):
    desk.own({"a": "x = 1\r\ny\r\nx = 1\n", "b": "aaa"})
    with refused("edit_ambiguous", "2 times, first on lines 1, 3"):
        desk.edit("a", "x = 1", "z")
    with refused("edit_ambiguous"):
        desk.edit("b", "aa", "z")
    assert desk.edit("a", "x = 1", "z\nz", replace_all=True) == {"replacements": 2}
    assert desk.read("a") == "z\r\nz\r\ny\r\nz\nz\n"


def test_an_edit_without_a_match_shows_the_nearest_lines(desk):
    desk.own({"a": "import os\n\ndef total(items):\n\treturn sum(items)\n\nprint(1)\n"})
    with refused("edit_no_match") as caught:
        desk.edit("a", "def total(items):\n    return sum(items)", "")
    assert caught.value.message.endswith("\n3: def total(items):\n4: \treturn sum(items)")


def test_replace_all_cannot_inflate_a_file_without_bound(desk):
    desk.own({"a": "x" * 100_000})
    with refused("too_large"):
        desk.edit("a", "x", "y" * 1000, replace_all=True)


@pytest.mark.parametrize(("codec", "mark"), FORMS)
def test_a_write_keeps_the_files_encoding_and_line_endings_unless_it_names_an_encoding(desk, codec, mark):
    desk.own({"a": mark + "old\r\n".encode(codec)})
    desk.write("a", "one\n")
    desk.write("a", "two\n", append=True)
    assert drafted(desk, "a") == mark + "one\r\ntwo\r\n".encode(codec)
    desk.write("a", "exact\n", encoding="utf-8")
    assert drafted(desk, "a") == b"exact\n"


def test_appending_in_utf16_adds_no_second_mark(desk):
    for content in "ab":
        desk.write("a", content, encoding="utf-16", append=True)
    assert drafted(desk, "a") == b"\xff\xfea\0b\0"


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        ("file.write", {"content": "not base64!", "encoding": "base64"}),
        ("file.write", {"content": "\ud800"}),
        ("file.read", {"start_line": 1, "offset": 1}),
        ("file.read", {"max_lines": 1, "encoding": "base64"}),
        ("file.edit", {"old": "a", "new": "b", "encoding": "base64"}),
    ],
)
def test_arguments_that_make_no_sense_change_nothing(desk, operation, arguments):
    desk.own({"a": "a"})
    with refused("invalid_arguments"):
        desk.call(operation, path="a", **arguments)
    assert desk.workspace.change_count("run") == 0


def test_next_offset_is_the_start_of_a_character_in_a_named_encoding_too(desk):
    desk.own({"a": "\u65e5\u672c".encode("shift_jis")})
    result = desk.call("file.read", path="a", max_bytes=3, encoding="shift_jis")
    assert (result["content"], result["next_offset"]) == ("\u65e5", 2)


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("a\r\nb\r\nc\r\n", "b\r\n", "b\nb2\n", "a\r\nb\r\nb2\r\nc\r\n"),
        ("a\r\nb\r\n", "a\r", "a\na2\r", "a\r\na2\r\nb\r\n"),
        ("a\r\nb\r\nc\r\n", "a\r\nb\n", "x\ny\n", "x\r\ny\r\nc\r\n"),
        ("a\nb\n", "a\r\n", "x\r\ny\r\n", "x\ny\nb\n"),
        ("a\nb\n", "a\n", "x\r\ny\r\n", "x\ny\nb\n"),
        ("a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n"),
        ("a\nb\n", "a\n", "a\r\n", "a\r\nb\n"),
        ("a\r\nb\n", "a\r\nb\n", "x\ny\r\n", "x\ny\r\n"),
    ],
)
def test_an_edit_mixes_endings_only_if_it_is_about_them_or_they_were_mixed(desk, before, old, new, after):
    desk.own({"a": before})
    desk.edit("a", old, new)
    assert desk.read("a") == after


@pytest.mark.parametrize(
    ("content", "saying"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0", "looks binary. Read it with encoding set to base64"),
        ("hi".encode("utf-32"), "Set encoding to utf-32"),
        (b"caf\xe9", "Set encoding to its codec"),
    ],
)
def test_not_text_gives_the_likeliest_remedy_first(desk, content, saying):
    desk.own({"a": content})
    with refused("not_text", saying):
        desk.read("a")


@pytest.mark.parametrize(
    ("line", "old", "saying"),
    [
        ("a\xa0= 1", "a = 1", "file has U.00A0 NO-BREAK SPACE where old has U.0020"),
        ("  to\u200btal = 1", "total = 1", "file has U.200B"),
        ("total = 1", "total\u200b = 1", "old has U.200B"),
        ("cafe\u0301 = 1", "caf\xe9 = 1", "U.0301 COMBINING ACUTE ACCENT where old has U.00E9"),
        ("total = 1", "total = 2", "Spaces and tabs count"),
    ],
)
def test_no_match_names_a_difference_that_cannot_be_seen(desk, line, old, saying):
    desk.own({"a": f"first\n{line}\n"})
    with refused("edit_no_match", saying):
        desk.edit("a", old, "x")
