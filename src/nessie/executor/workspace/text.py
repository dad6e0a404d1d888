"""Which bytes are text, and in which encoding."""

import codecs
import encodings.aliases
import re
from typing import NamedTuple

from nessie.protocol.errors import Code, NessieError

BASE64 = "base64"
MARK_BYTES = 4
TELLING_BYTES = 1024

# Character sets without shift states. Python's other codecs can inflate, run slowly or read escapes.
_CHARACTER_SETS = re.compile(
    r"ascii|latin_1|utf_8(_sig)?|utf_(16|32)(_[lb]e)?|cp\d{3,4}|iso8859_\d\d?|mac_[a-z2]{3,8}|koi8_[rtu]"
    r"|shift_jis|euc_(jp|kr)|gb2312|gbk|gb18030|big5|johab|tis_620"
)
_BINARY = re.compile(rb"\A%PDF-|[\x00-\x08\x0e-\x19]")
_BARE_NEWLINE = re.compile(r"(?<!\r)\n")


class Form(NamedTuple):
    """How a file spells its text."""

    codec: str
    mark: bytes = b""

    def encode(self, text: str) -> bytes:
        try:
            return text.encode(self.codec)
        except UnicodeEncodeError as error:
            raise NessieError(
                Code.INVALID_ARGUMENTS,
                f"{self.label} has no character U+{ord(text[error.start]):04X}. Leave it out, or write the "
                "file in another encoding.",
            ) from None

    def decode(self, data: bytes) -> str | None:
        """The text of a whole file, or None where it is not text in this form."""
        try:
            text = data[len(self.mark) :].decode(self.codec)
        except UnicodeDecodeError:
            return None
        return None if "\0" in text else text

    def decoder(self) -> codecs.IncrementalDecoder:
        return codecs.getincrementaldecoder(self.codec)()

    @property
    def label(self) -> str:
        return self.codec.upper().replace("_", "-") + (" with a byte-order mark" if self.mark else "")


UTF8 = Form("utf_8")
_MARKED = (
    Form("utf_8", codecs.BOM_UTF8),
    Form("utf_16_le", codecs.BOM_UTF16_LE),
    Form("utf_16_be", codecs.BOM_UTF16_BE),
)
_MARKED_32 = (Form("utf_32_le", codecs.BOM_UTF32_LE), Form("utf_32_be", codecs.BOM_UTF32_BE))
_MARKS = tuple(form.mark for form in _MARKED)


def form_of(head: bytes, encoding: str | None = None) -> Form:
    """The form of a file that starts with `head`, in the encoding named or else by its mark."""
    if encoding is None:
        return (
            next(form for form in _MARKED if head.startswith(form.mark)) if head.startswith(_MARKS) else UTF8
        )
    codec = _codec(encoding).removesuffix("_sig")
    for form in (*_MARKED, *_MARKED_32):
        if head.startswith(form.mark) and codec in (form.codec, form.codec[:6]):
            return form
    return Form(f"{codec}_le" if codec in ("utf_16", "utf_32") else codec)


def new_form(encoding: str) -> Form:
    """The form of a file written afresh in this encoding."""
    marked = {"utf_8_sig": _MARKED[0], "utf_16": _MARKED[1], "utf_32": _MARKED_32[0]}
    codec = _codec(encoding)
    return marked.get(codec) or Form(codec)


def _codec(encoding: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", encoding.lower())
    name = encodings.aliases.aliases.get(name, name)
    try:
        if _CHARACTER_SETS.fullmatch(name) and codecs.lookup(name):
            return name
    except LookupError:
        pass
    raise NessieError(
        Code.INVALID_ARGUMENTS,
        "That encoding cannot be used here. Name a character set such as utf-8, utf-16, cp1252, latin-1 or "
        "shift_jis. file_read and file_write also take base64.",
    )


def not_text(path: str, form: Form, head: bytes) -> NessieError:
    """The likeliest remedy comes first, judged by how the file starts."""
    if form not in _MARKED_32 and head.startswith(tuple(marked.mark for marked in _MARKED_32)):
        advice = "starts with the mark of UTF-32. Set encoding to utf-32, or to base64 for its bytes."
    elif not form.mark and _BINARY.search(head[:TELLING_BYTES]):
        advice = (
            "looks binary. Read it with encoding set to base64 for its bytes, or to see an image. "
            "If it is text, set encoding to its codec, such as utf-16-le."
        )
    else:
        advice = f"is not text in {form.label}. Set encoding to its codec, such as cp1252, or to base64 for its bytes."
    return NessieError(Code.NOT_TEXT, f"{path} {advice}")


def with_crlf(text: str) -> str:
    return _BARE_NEWLINE.sub("\r\n", text)


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def lines(text: str) -> list[str]:
    """Each line with its ending. Only a line feed ends a line, as in git."""
    *ended, last = text.split("\n")
    return [line + "\n" for line in ended] + ([last] if last else [])
