import pytest

import looppool

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = "Make the café’s “Größe” field optional — it costs €5.\n"
    (tmp_path / "task").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert looppool.read_text(tmp_path / "task") == text


@pytest.mark.parametrize("text", ["", "€", "°C", "✓ ok", "→", "# coding: latin-1\né", "\x1b[1m½"])
def test_utf_8_is_never_taken_for_another_encoding(tmp_path, text):
    (tmp_path / "task").write_bytes(text.encode())
    assert looppool.read_text(tmp_path / "task") == text
