"""From bytes to text."""

import codecs

import chardet

from vecinos.runtime.errors import Argument, InputError, see

# Unicode, and what Excel saves in Western Europe, Turkey, Russia, China, Japan and Korea. Each one
# more is another way to misread a short Spanish table: Central Europe's would take ñ for ń.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
_ENCODINGS += ["cp1252", "cp1254", "cp1251", "gb18030", "cp932", "cp949"]


def to_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text in UTF-8 with no byte-order mark, and the name of the encoding that it came in."""
    if encoding is None:
        # All of it, since the first accent may be on the last line.
        found = chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)
        if (encoding := found["encoding"]) is None:
            raise InputError("is not text, a workbook, Parquet or .npy", see("encoding"))
    try:
        text, name = data.decode(encoding), codecs.lookup(encoding).name
        recoded = data if name in ("ascii", "utf-8") else text.encode()
        return recoded.removeprefix(codecs.BOM_UTF8), name
    except LookupError:
        raise InputError(Argument("encoding", encoding), " is not a known text encoding") from None
    except UnicodeError as error:
        raise InputError(f"is not {encoding} ({error})", see("encoding")) from None
