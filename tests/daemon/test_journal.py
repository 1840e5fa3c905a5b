import logging

from haulsense.daemon.journal import JournalHandler


def emit_record(handler, template, *arguments, level=logging.WARNING):
    handler.handle(logging.LogRecord("haulsense", level, "", 0, template, arguments, None))


def test_rate_limit_applies_per_message_template(capsys):
    now_s = 0
    handler = JournalHandler(lambda: now_s)
    for index in range(500):
        emit_record(handler, "lost %d", index)
    emit_record(handler, "something else")
    now_s = 61
    emit_record(handler, "lost %d", 500)
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 12
    assert lines[-1].endswith("lost 500 (490 similar messages suppressed)")


def test_journald_format_is_single_line_with_priority_and_no_timestamp(capsys, monkeypatch):
    monkeypatch.setenv("JOURNAL_STREAM", "8:1")
    emit_record(JournalHandler(), "two\nlines")
    emit_record(JournalHandler(), "fine", level=logging.INFO)
    assert capsys.readouterr().err == "<4>two lines\n<6>fine\n"
