"""Turning a user's bytes into lines and into rows."""

import io
import os
from pathlib import Path

import openpyxl
import pytest
from bible_files import write

from bibletensor import UserError
from bibletensor.formats.rows import Row
from bibletensor.formats.tables import read_tables
from bibletensor.runtime.files import CHUNK_BYTES, is_partial, partial_path, read_lines, write_atomically


def read_rows(path):
    return read_tables(path, is_header=lambda named: False)[0].rows


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("saved_as", "given"),
    [
        ("utf-8", None),
        ("utf-8-sig", "cp1252"),
        ("utf-16", None),
        ("cp1252", "Windows-1252"),
        ("mac_roman", "mac-roman"),
    ],
)
def test_lines_are_the_same_however_they_are_saved_and_cut_into_chunks(saved_as, given, line_end, monkeypatch):
    path = write("a.txt", line_end.join(["père", "", "déjà"]).encode(saved_as))
    for chunk_bytes in (1, 2, 3, CHUNK_BYTES):
        monkeypatch.setattr("bibletensor.runtime.files.CHUNK_BYTES", chunk_bytes)
        assert list(read_lines(path, encoding=given)) == [(1, "père"), (2, ""), (3, "déjà")]


@pytest.mark.parametrize("ending", [b"p\xe8re\r\nmore", b"p\xc3", "père".encode("utf-16-le")])
def test_a_refusal_names_the_line_and_how_to_give_the_encoding(ending):
    path = write("a.txt", "déjà\r\n".encode() * 20_000 + ending)
    with pytest.raises(UserError, match=r"a\.txt, line 20001: this is not UTF-8 text.*--encoding"):
        list(read_lines(path))


@pytest.mark.parametrize("name", ["klingon", "base64"])
def test_an_unknown_encoding_is_named(name):
    with pytest.raises(UserError, match=f"'{name}' is not known"):
        list(read_lines(write("a.txt", "a"), encoding=name))


def test_a_line_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("bibletensor.runtime.files.LONGEST_LINE", 2 * CHUNK_BYTES)
    with pytest.raises(UserError, match="line 2: longer than the limit"):
        list(read_lines(write("a.txt", "a\n" + "b" * 3 * CHUNK_BYTES)))


def test_each_line_of_a_pipe_is_given_before_the_next_is_written(monkeypatch):
    reading_end, writing_end = os.pipe()
    os.set_blocking(reading_end, False)  # A read too many then ends the lines, and does not hang the test.
    with os.fdopen(reading_end, "rb") as reader, os.fdopen(writing_end, "wb", buffering=0) as writer:
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(reader))
        lines = read_lines(Path("-"))
        for number, line in enumerate(["a", "père", "b"], 1):
            writer.write(f"{line}\n".encode())
            assert next(lines) == (number, line)


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else():
    def pieces():
        yield "new"
        raise UserError("bad input")

    with pytest.raises(UserError):
        write_atomically(write("a.txt", "old"), pieces())
    assert [path.read_text() for path in Path().iterdir()] == ["old"]
    assert is_partial(partial_path(Path("a.txt")))
    assert not is_partial(Path(".mine.partial"))


@pytest.mark.parametrize("delimiter", "\t,;|")
def test_rows_with_any_delimiter(delimiter):
    text = 'Title\n\nword_tag\n"two\nlines"_"say ""a"""\nlast_\n'.replace("_", delimiter)
    assert read_rows(write("a.csv", text)) == [
        Row(1, ["Title"]),
        Row(2, [""]),
        Row(3, ["word", "tag"]),
        Row(4, ["two\nlines", 'say "a"']),
        Row(6, ["last", ""]),
    ]


def test_quotation_marks_that_are_words_stay():
    rows = read_rows(write("a.tsv", '"\tPUNCT\nGo\tVERB\n"\tPUNCT\n'))
    assert [row.cells for row in rows] == [['"', "PUNCT"], ["Go", "VERB"], ['"', "PUNCT"]]


def test_a_workbooks_cells_are_text():
    workbook = openpyxl.Workbook()
    workbook.active.append(["a", 1, 2.0, 2.5, None, True])
    workbook.active["B3"] = "b"
    workbook.save("a.xlsx")
    rows = read_rows(Path("a.xlsx"))
    assert rows == [Row(1, ["a", "1", "2", "2.5", "", "TRUE"]), Row(2, []), Row(3, ["", "b"])]
