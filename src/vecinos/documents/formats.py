"""From a file's bytes to its text. Nothing in a document is run or fetched."""

import io
import re
import zipfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date
from html.parser import HTMLParser
from importlib import import_module
from typing import Any, NamedTuple

import webencodings

from vecinos.runtime.charsets import to_utf8
from vecinos.runtime.errors import InputError, see

MAX_BYTES = 1 << 29  # of a file, and of a Word file's parts once unpacked
MAX_PAGES = 20_000
MAX_CHARACTERS = 50_000_000

PLAIN_SUFFIXES = (".txt", ".text", ".md", ".markdown", ".rst")
_OLE = b"\xd0\xcf\x11\xe0"  # how Word's encrypted files start, and its older ones
_WORD_PARTS = ("/header", "/footer", "/footnotes", "/endnotes", "/comments")
_WORD_SIGNS = {"p": " ", "br": " ", "cr": " ", "tab": " ", "noBreakHyphen": "-"}
_META_CHARSET = re.compile(rb"(?i)<meta[^<>]+charset=[\"' ]*([\w-]+)")
_UNSEEN_TAGS = ("script", "style", "template")
_INLINE_TAGS = re.compile("a|abbr|b|code|em|font|i|mark|small|span|strong|sub|sup|tt|u|var|wbr")


class Section(NamedTuple):
    """A page, an attachment, or the whole of a text that has neither."""

    text: str
    page: int | None = None
    attachment: str | None = None


@dataclass
class Document:
    sections: list[Section]
    omissions: list[str] = field(default_factory=list)  # the parts left out, with the reasons
    headers: dict[str, str] = field(default_factory=dict)  # an e-mail's, by lower-case name
    sent: date | None = None


def check_limit(amount: int, most: int, unit: str) -> None:
    if amount > most:
        raise InputError(f"has more than the limit of {most:,} {unit}")


def read_plain(data: bytes, encoding: str | None) -> Document:
    try:
        return Document([Section(to_utf8(data, encoding)[0].decode() if data else "")])
    except InputError:
        if encoding:
            raise
        raise InputError("is not text, or is in an unusual encoding", see("encoding")) from None


def read_html(data: bytes, encoding: str | None) -> Document:
    declared = None if encoding else _META_CHARSET.search(data, endpos=4096)
    if declared and (recoded := declared_to_utf8(data, declared[1].decode())):
        data, encoding = recoded, "utf-8"
    parser = _VisibleText()
    parser.feed(read_plain(data, encoding).sections[0].text)
    parser.close()
    return Document([Section("".join(parser.pieces))])


def declared_to_utf8(data: bytes, charset: str) -> bytes | None:
    """As a browser reads that charset's name. None if it is unknown, or seldom true."""
    if re.search("(?i)ascii|utf-?16", charset) or not (encoding := webencodings.lookup(charset)):
        return None
    return str(webencodings.decode(data, encoding)[0]).encode()


class _VisibleText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._is_seen = True

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self._handle_tag(tag, is_start=True)

    def handle_endtag(self, tag: str) -> None:
        self._handle_tag(tag, is_start=False)

    def _handle_tag(self, tag: str, is_start: bool) -> None:
        if tag in _UNSEEN_TAGS:
            self._is_seen = not is_start
        if not _INLINE_TAGS.fullmatch(tag):
            self.pieces.append(" ")

    def handle_data(self, data: str) -> None:
        if self._is_seen:
            self.pieces.append(data)


def read_pdf(data: bytes, encoding: str | None) -> Document:
    """PDFium serves one thread at a time."""
    pdfium = _library("pypdfium2")
    try:
        pdf = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise InputError("is encrypted") from None
        raise
    sections, n_scanned, n_characters = [], 0, 0
    with closing(pdf):
        check_limit(len(pdf), MAX_PAGES, "pages")
        for number, page in enumerate(pdf, 1):
            # PDFium puts a mark of its own for a hyphen at the end of a line.
            text = re.sub("[\x02\ufffe]", "", page.get_textpage().get_text_range())
            check_limit(n_characters := n_characters + len(text), MAX_CHARACTERS, "characters")
            if text.strip():
                sections.append(Section(text, number))
            elif any(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])):
                n_scanned += 1
            page.close()
        if not sections:
            raise InputError("has no text; if it is scanned, run OCR on it")
        scanned = f"{n_scanned:,} of its {len(pdf):,} pages are scans or pictures, with no text"
    return Document(sections, [scanned] if n_scanned else [])


def read_word(data: bytes, encoding: str | None) -> Document:
    """With tables, text boxes, notes and tracked insertions. Word stores no pages."""
    docx = _library("docx")
    if data.startswith(_OLE):
        raise InputError("is encrypted, or in the format of Word 97")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_limit(sum(part.file_size for part in archive.infolist()), MAX_BYTES, "bytes unpacked")
    main = docx.Document(io.BytesIO(data)).part
    links = (link for link in main.rels.values() if link.reltype.endswith(_WORD_PARTS))
    others = (docx.oxml.parse_xml(link.target_part.blob) for link in links)
    tags = {docx.oxml.ns.qn(f"w:{tag}"): sign for tag, sign in _WORD_SIGNS.items()}
    elements = (
        element
        for root in (main.element, *others)
        for element in root.iter(docx.oxml.ns.qn("w:t"), *tags)
    )
    text = "".join(tags.get(element.tag) or element.text or "" for element in elements)
    if not text.strip():
        raise InputError("has no text; if it is scanned, run OCR on it")
    return Document([Section(text)])


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError:
        raise InputError("needs the extra 'documents', which is not installed") from None


Reader = Callable[[bytes, str | None], Document]
READERS: dict[str, Reader] = {
    **dict.fromkeys(PLAIN_SUFFIXES, read_plain),
    **dict.fromkeys((".html", ".htm", ".xhtml"), read_html),
    ".pdf": read_pdf,
    ".docx": read_word,
}


def read_with(reader: Reader, data: bytes, encoding: str | None) -> Document:
    """A document within the limits, or else an `InputError`."""
    try:
        document = reader(data, encoding)
    except InputError:
        raise
    except Exception as error:  # each library has errors of its own, and lets others through
        raise InputError(f"is damaged ({error})") from None
    check_limit(sum(len(each.text) for each in document.sections), MAX_CHARACTERS, "characters")
    return document
