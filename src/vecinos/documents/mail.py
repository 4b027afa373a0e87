"""An e-mail as one document: its headers, its body and its attachments."""

import email
import mimetypes
from email.policy import default
from email.utils import parseaddr
from itertools import groupby
from pathlib import PurePosixPath
from typing import Any

from vecinos.documents.formats import (
    READERS,
    Document,
    Section,
    check_limit,
    length_of,
    read_with,
)
from vecinos.runtime.errors import InputError

MAX_DEPTH = 50  # of parts within parts
_HEADERS = ("subject", "from", "to", "cc")
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")


def read_mail(data: bytes, encoding: str | None) -> Document:
    """Each part declares its own encoding."""
    message, omissions = _parsed(data), list[str]()
    sections = _read_part(message, 0, omissions)
    places = groupby(sections, lambda section: (section.page, section.attachment))
    joined = [Section(" ".join(section.text for section in run), *place) for place, run in places]
    sender = parseaddr(str(message["from"] or ""))[1].lower()
    subject = " ".join(str(message["subject"] or "").split())
    sent = getattr(message["date"], "datetime", None)
    return Document(joined, omissions, sender or None, subject or None, sent and sent.date())


def _parsed(data: bytes) -> Any:
    try:
        message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf"), policy=default)
    except RecursionError:
        raise InputError(f"has more than the limit of {MAX_DEPTH} levels of nesting") from None
    if not any(name in message for name in (*_HEADERS, "date")):
        raise InputError("is damaged (it has no header of an e-mail)")
    return message


def _read_part(part: Any, depth: int, omissions: list[str]) -> list[Section]:
    check_limit(depth, MAX_DEPTH, "levels of nesting")
    name, headers = part.get_filename(), [str(part[key]) for key in _HEADERS if part[key]]
    try:
        sections = _read_content(part, depth, omissions)
    except InputError as error:
        sections = []
        omissions.append(f"the attachment {name!r} {error}" if name else f"a part {error}")
    sections = [Section(" · ".join(headers) + " ·"), *sections] if headers else sections
    return [section._replace(attachment=section.attachment or name) for section in sections]


def _read_content(part: Any, depth: int, omissions: list[str]) -> list[Section]:
    kind = part.get_content_type()
    if kind in _ENCRYPTED:
        raise InputError("is encrypted")
    if part.is_multipart():  # so is an attached e-mail
        parts = [_read_part(inner, depth + 1, omissions) for inner in part.get_payload()]
        if kind == "multipart/alternative":  # where one may only say to read the other
            return max(parts, key=length_of, default=[])
        return [section for sections in parts for section in sections]
    data, encoding = part.get_payload(decode=True) or b"", None
    suffix = PurePosixPath(part.get_filename() or "").suffix.lower()
    if suffix == ".eml":
        return _read_part(_parsed(data), depth + 1, omissions)
    if not (reader := READERS.get(suffix) or READERS.get(mimetypes.guess_extension(kind) or "")):
        if part.is_attachment() and not kind.startswith("image/") and "signature" not in kind:
            raise InputError("is of another kind")
        return []
    if kind.startswith("text/") and part.get_content_charset("us-ascii") != "us-ascii":
        data, encoding = _in_utf8(part), "utf-8"
    document = read_with(reader, data, encoding)
    omissions += [f"in {part.get_filename()!r}, {omission}" for omission in document.omissions]
    return document.sections


def _in_utf8(part: Any) -> bytes:
    try:
        return str(part.get_content()).encode(errors="replace")
    except LookupError:
        raise InputError(f"has an unknown encoding, {part.get_content_charset()!r}") from None
