import logging

from nessie.protocol.logs import ContentFree


def test_a_librarys_message_and_an_exceptions_text_are_reduced_to_their_place(caplog):
    content = "private words"
    try:
        raise ValueError(content) from KeyError(content)
    except ValueError:
        logging.getLogger("library").exception("Could not parse %s", content)
        logging.getLogger("nessie.server").exception("A request failed.")
    theirs, ours = map(ContentFree().format, caplog.records)
    assert content not in theirs + ours
    assert "from library, test_logs.py:" in theirs
    assert "A request failed.\n  ValueError\n    protocol/test_logs.py:" in ours
