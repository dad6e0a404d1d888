"""The program that `highlighting` starts: passages in as JSON, and one line of positions out for each."""

import faulthandler
import json
import sys
from functools import cache

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String, _TokenType

_CLASSES = {
    "comment": (Comment,),
    "constant": (Number, Keyword.Constant, Name.Builtin, Name.Constant, Name.Attribute),
    "keyword": (Keyword, Operator.Word, Name.Tag),
    "string": (String,),
    "name": (Name.Function, Name.Class, Name.Decorator, Generic.Heading, Generic.Subheading),
}


@cache
def _class_of(token: _TokenType) -> str | None:
    lineage = set(token.split())
    return next((name for name, kinds in _CLASSES.items() if lineage.intersection(kinds)), None)


@cache
def _lexer_for(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name)
    return found() if found else None


def _colours(name: str, lines: list[str]) -> list[list[tuple[int, int, str]]]:
    lexer = _lexer_for(name)
    found: list[list[tuple[int, int, str]]] = [[]]
    column = 0
    for _, token, text in lexer.get_tokens_unprocessed("\n".join(lines) + "\n") if lexer else ():
        colour = _class_of(token)
        for index, part in enumerate(text.split("\n")):
            if index:
                found.append([])
                column = 0
            if part and colour:
                found[-1].append((column, column + len(part), colour))
            column += len(part)
    return found


if __name__ == "__main__":
    # This timer needs neither the interpreter's lock nor a living server.
    faulthandler.dump_traceback_later(float(sys.argv[1]), exit=True)
    for passage in json.load(sys.stdin):
        print(json.dumps(_colours(*passage)), flush=True)
