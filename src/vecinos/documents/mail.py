"""An e-mail as one document: its headers, its body and its attachments."""

import base64
import email
import mimetypes
import re
from contextlib import suppress
from email.headerregistry import HeaderRegistry, UnstructuredHeader
from email.policy import EmailPolicy
from functools import partial
from itertools import groupby
from pathlib import PurePosixPath
from typing import Any

from vecinos.documents.formats import (
    READERS,
    Document,
    Section,
    check_limit,
    declared_to_utf8,
    read_plain,
    read_with,
)
from vecinos.runtime.errors import InputError

MAX_DEPTH = 50  # of parts within parts
_HEADERS = ("subject", "from", "to", "cc")
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_ADDRESS = re.compile(r"[^\s<>\",;:()]+@[^\s<>\",;:()]+")
_CODE_PAGE = re.compile(rb"(?i)charset=[\"']?(?!utf)([\w-]+)")

# Addresses are read as text, since Python's parser of them fails on some that people write.
_registry: Any = HeaderRegistry()
_registry.registry |= dict.fromkeys(_HEADERS, UnstructuredHeader)


def read_mail(data: bytes, encoding: str | None) -> Document:
    """Each part declares its own encoding."""
    message, omissions = _parsed(data), list[str]()
    sections = _read_part(message, 0, omissions)
    places = groupby(sections, lambda section: (section.page, section.attachment))
    joined = [Section(" ".join(section.text for section in run), *place) for place, run in places]
    sent = getattr(message["date"], "datetime", None)
    return Document(joined, omissions, _headers_of(message), sent and sent.date())


def address_in(header: str) -> str | None:
    """In lower case. A name comes before the address, and may look like one."""
    return str(found[-1]).lower() if (found := _ADDRESS.findall(header)) else None


def heading(headers: dict[str, str]) -> str:
    """The words of some headers, to go before a body."""
    return "".join(f"{value} · " for value in headers.values())


def _parsed(data: bytes) -> Any:
    declared = _CODE_PAGE.search(data, endpos=1 << 16)
    policy = EmailPolicy(header_factory=partial(_header, declared[1].decode() if declared else ""))
    try:
        message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf"), policy=policy)
    except RecursionError:
        raise InputError(f"has more than the limit of {MAX_DEPTH} levels of nesting") from None
    if not any(name in message for name in (*_HEADERS, "date")):
        raise InputError("is damaged (it has no header of an e-mail)")
    return message


def _header(code_page: str, name: str, value: str) -> Any:
    """Raw bytes in a header are UTF-8, or in the code page that a part declares, or Latin-1."""
    raw = value.encode(errors="surrogateescape")
    with suppress(UnicodeDecodeError):
        return _registry(name, raw.decode())
    recoded = declared_to_utf8(raw, code_page)
    return _registry(name, recoded.decode() if recoded else raw.decode("cp1252", "replace"))


def _headers_of(message: Any) -> dict[str, str]:
    return {name: " ".join(message[name].split()) for name in _HEADERS if message[name]}


def _read_part(part: Any, depth: int, omissions: list[str]) -> list[Section]:
    check_limit(depth, MAX_DEPTH, "levels of nesting")
    name = part.get_filename()
    try:
        sections = _read_content(part, depth, omissions)
    except InputError as error:
        sections = []
        omissions.append(f"the attachment {name!r} {error}" if name else f"a part {error}")
    if depth and (headers := _headers_of(part)):
        sections = [Section(heading(headers)), *sections]
    return [section._replace(attachment=section.attachment or name) for section in sections]


def _read_content(part: Any, depth: int, omissions: list[str]) -> list[Section]:
    kind, name = part.get_content_type(), part.get_filename() or ""
    if kind in _ENCRYPTED:
        raise InputError("is encrypted")
    if kind == "message/rfc822" and str(part["content-transfer-encoding"]).lower() == "base64":
        packed = part.get_payload(0).get_payload(decode=True)  # which the standard forbids
        return _read_part(_parsed(base64.b64decode(packed + b"==")), depth + 1, omissions)
    if part.is_multipart():  # so is an attached e-mail
        parts = [_read_part(inner, depth + 1, omissions) for inner in part.get_payload()]
        if kind == "multipart/alternative":  # where one may only say to read the other
            return max(parts, key=_count_words, default=[])
        return [section for sections in parts for section in sections]

    data, suffix = part.get_payload(decode=True) or b"", PurePosixPath(name).suffix.lower()
    if suffix == ".eml":
        return _read_part(_parsed(data), depth + 1, omissions)
    reader = READERS.get(suffix) or READERS.get(mimetypes.guess_extension(kind) or "")
    if kind.startswith("multipart/"):  # whose boundary is missing
        reader = read_plain
    if reader is None:
        if name and not kind.startswith("image/") and "signature" not in kind:
            raise InputError("is of another kind")
        return []
    recoded = kind.startswith("text/") and declared_to_utf8(data, part.get_content_charset(""))
    document = read_with(reader, recoded or data, "utf-8" if recoded else None)
    omissions += [f"in {name!r}, {omission}" for omission in document.omissions]
    return document.sections


def _count_words(sections: list[Section]) -> int:
    return sum(len(section.text.split()) for section in sections)
