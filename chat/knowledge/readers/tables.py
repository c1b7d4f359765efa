"""CSV, TSV and XLSX tables: a row is a question and its answer, or a title and its text."""

import csv
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from io import BytesIO, StringIO
from itertools import islice
from typing import Any

from chat.knowledge.readers.passages import Section, clean, pack
from inference.words import fold
from memory.decoding import UnreadableFile, decode_text

# Where a table has several of a kind, the earlier name wins.
_TITLE_HEADERS = "question questions 質問 質問内容 質問文 よくある質問 問い合わせ 問い合わせ内容 q 問 title タイトル 題名 件名 見出し 表題 heading subject topic 項目"
_TEXT_HEADERS = "answer answers 回答 回答内容 回答文 答え a 答 response reply text 本文 テキスト body content 内容 description 説明"
_URL_HEADERS = "url link リンク 参照url 参考url source 出典"

_HEADER_WITHIN_ROWS = 50
_MAX_ROWS = 200_000
_MAX_COLUMNS = 100
_MAX_UNPACKED_BYTES = 100 * 1024 * 1024
_MAX_CHARACTERS = 50 * 1024 * 1024
_NO_HEADER = (
    "No header row was found. Name two columns “question” and “answer”, or “title” and “text” "
    "(質問 and 回答, or タイトル and 本文)."
)


@dataclass(frozen=True)
class _Header:
    cells: Sequence[str]
    title: int
    text: int
    url: int | None


def read_csv(name: str, data: bytes) -> list[Section]:
    text = clean(decode_text(data))
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    for delimiter in ",;\t|":
        rows = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True)
        if header := _find_header(rows):
            return _sections(list(_entries(header, rows)), name)
    raise UnreadableFile(_NO_HEADER)


def read_xlsx(name: str, data: bytes) -> list[Section]:
    from openpyxl import load_workbook

    entries: list[Section] = []
    for sheet in load_workbook(BytesIO(data), read_only=True, data_only=True).worksheets:
        rows = (
            [clean(str(cell or "")) for cell in row] for row in sheet.iter_rows(values_only=True)
        )
        if header := _find_header(rows):
            entries += _entries(header, rows)
    return _sections(entries, name)


def _find_header(rows: Iterator[Sequence[str]]) -> _Header | None:
    for row in islice(rows, _HEADER_WITHIN_ROWS):
        names = [fold(cell).strip() for cell in row]
        title, text, url = (
            next((names.index(name) for name in known.split() if name in names), None)
            for known in (_TITLE_HEADERS, _TEXT_HEADERS, _URL_HEADERS)
        )
        if title is not None and text is not None:
            return _Header(row, title, text, url)
    return None


def _entries(header: _Header, rows: Iterable[Sequence[str]]) -> Iterator[Section]:
    for row in rows:
        yield Section(
            *(
                row[at].strip() if at is not None and at < len(row) else ""
                for at in (header.title, header.text, header.url)
            )
        )


def _sections(entries: list[Section], name: str) -> list[Section]:
    return [
        Section(e.title or name, text, e.url)
        for e in entries
        for text in pack(e.text.split("\n\n"))
    ]
