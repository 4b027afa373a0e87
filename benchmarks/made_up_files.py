"""PDF, Word, HTML and e-mail files with given texts, for benchmarks and tests."""

import io
import textwrap
from email.message import EmailMessage
from html import escape

SCAN = object()  # a page that is a picture


def pdf(*pages, trailer=b""):
    """A page for each text, in Helvetica."""
    kids = " ".join(f"{4 + 2 * at} 0 R" for at in range(len(pages)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]/MediaBox[0 0 595 842]>>".encode(),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
    ]
    for page in pages:
        content = b"BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"
        if page is not SCAN:
            lines = textwrap.wrap(page, 100, break_on_hyphens=False)
            shown = " ".join(f"<{line.encode('cp1252', 'replace').hex()}> '" for line in lines)
            content = f"BT /F 9 Tf 11 TL 40 800 Td {shown} ET".encode()
        own = f"/Resources<</Font<</F 3 0 R>>>>/Contents {len(objects) + 2} 0 R"
        objects.append(f"<</Type/Page/Parent 2 0 R{own}>>".encode())
        objects.append(b"<</Length %d>>stream\n%s\nendstream" % (len(content), content))
    out, places = bytearray(b"%PDF-1.4\n"), b""
    for number, body in enumerate(objects, 1):
        places += b"%010d 00000 n \n" % len(out)
        out += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    size = len(objects) + 1
    end = b"trailer<</Size %d/Root 1 0 R%s>>\nstartxref\n%d\n%%%%EOF" % (size, trailer, len(out))
    return bytes(out) + b"xref\n0 %d\n0000000000 65535 f \n" % size + places + end


def word(*paragraphs):
    import docx

    document, out = docx.Document(), io.BytesIO()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    document.save(out)
    return out.getvalue()


def html(*paragraphs):
    body = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs)
    return f"<!doctype html><meta charset=utf-8><style>p {{margin: 0}}</style>{body}".encode()


def mail(body, attachments=(), sender="sales@example.com", subject="Order", day="5 Mar 2024"):
    """`attachments` has the content of each by its name."""
    message = EmailMessage()
    message["From"], message["Subject"], message["Date"] = sender, subject, f"{day} 23:30 -0600"
    message.set_content(body)
    for name, content in dict(attachments).items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message.as_bytes()
