"""Each format gives the words that a reader would see, or the reason why it cannot."""

import base64
import io
import os
import signal
import subprocess
import threading
import zipfile
from datetime import date
from email.message import EmailMessage
from unittest.mock import Mock

import docx
import pytest

from benchmarks.made_up_files import SCAN, html, mail, pdf, word
from vecinos import TableIndex
from vecinos.documents import files
from vecinos.documents.reader import read_file

LOCK = b"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O(%s)/U(%s)>>/ID[(a)(a)]" % (b"o" * 32, b"u" * 32)


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content)
        return read_file(tmp_path / name, None)

    return read


def words(reading):
    return " ".join(section.text for section in reading.document.sections).split()


def nested(depth):
    opening = b"".join(
        b"Content-Type: multipart/mixed; boundary=b%d_\n\n--b%d_\n" % (n, n) for n in range(depth)
    )
    return b"Subject: deep\n" + opening + b"\nhello"


def test_a_pdf_keeps_its_page_numbers_and_names_its_scanned_pages(read):
    document = read("a.PDF", pdf("Año uno", "", SCAN, "four")).document
    assert [section[:2] for section in document.sections] == [("Año uno", 1), ("four", 4)]
    assert document.omissions == ["1 of its 4 pages are scans or pictures, with no text"]


def test_word_gives_tables_headers_and_insertions_but_not_deletions(read):
    document, out = docx.Document(), io.BytesIO()
    paragraph = document.add_paragraph("In")
    paragraph.add_run("demnity").bold = True
    w = docx.oxml.ns.nsdecls("w")
    for change in "<w:ins {}><w:r><w:t> capped</w:t>", "<w:del {}><w:r><w:delText>void</w:delText>":
        end = f"</w:r></{change[1:6]}>"
        paragraph._p.append(docx.oxml.parse_xml(change.format(w) + end))
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ["Fee", "900"], strict=True):
        cell.text = text
    document.sections[0].header.paragraphs[0].text = "Draft"
    document.save(out)
    assert words(read("a.docx", out.getvalue())) == ["Indemnity", "capped", "Fee", "900", "Draft"]


def test_word_reads_no_other_file(read, tmp_path):
    (secret := tmp_path / "secret").write_text("password")
    source, out = zipfile.ZipFile(io.BytesIO(word("before MARK after"))), io.BytesIO()
    entity = f'<!DOCTYPE d [<!ENTITY e SYSTEM "{secret.as_uri()}">]><w:document'.encode()
    with zipfile.ZipFile(out, "w") as archive:
        for name in source.namelist():
            content = source.read(name).replace(b"<w:document", entity).replace(b"MARK", b"&e;")
            archive.writestr(name, content)
    reading = read("a.docx", out.getvalue())
    assert "password" not in repr(reading)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_html_gives_its_visible_words(read, encoding):
    page = (
        "<title>Señal</title><script>var a = '<p>no</p>'</script><style>b {}</style><!-- no -->"
        "<table><tr><td>In<b>dem</b>nización<td>R&amp;D</table>one<br>two"
    )
    found = words(read("a.htm", page.encode(encoding)))
    assert found == ["Señal", "Indemnización", "R&D", "one", "two"]


def test_an_email_with_attachments_within_attachments(read):
    inner = mail("earlier", {"old.docx": word("clause")}, subject="First")
    parts = {"a.pdf": pdf("one", "two"), "first.eml": inner, "bad.pdf": b"%PDF", "b.xlsx": b"PK"}
    content = mail("Hola", parts, "Ventas <Ventas@Example.com>", "Añadido")
    document = read("a.eml", content).document
    assert (document.headers["subject"], document.sent) == ("Añadido", date(2024, 3, 5))
    places = [(text.split()[-1], page, name) for text, page, name in document.sections]
    assert places == [
        ("Hola", None, None),
        ("one", 1, "a.pdf"),
        ("two", 2, "a.pdf"),
        ("earlier", None, "first.eml"),
        ("clause", None, "old.docx"),
    ]
    assert [omission.split()[2] for omission in document.omissions] == ["'bad.pdf'", "'b.xlsx'"]


@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-2"])
def test_an_email_gives_the_fuller_of_its_alternatives(read, charset):
    message = EmailMessage()
    message["Date"] = "yesterday"
    message.set_content("See HTML")
    message.add_alternative("<p>Umowa najmu w Łodzi</p>", subtype="html", charset=charset)
    reading = read("a.eml", message.as_bytes())
    assert words(reading) == ["Umowa", "najmu", "w", "Łodzi"]
    assert reading.document.sent is None


@pytest.mark.parametrize(
    ("charset", "codec", "text"),
    [
        ("ISO-8859-2", "iso8859-2", "Łódź"),
        ("windows-874", "cp874", "สัญญา"),
        ("gb2312", "gbk", "合約"),
    ],
)
def test_a_declared_charset_is_read_as_a_browser_reads_it(read, charset, codec, text):
    assert words(read("a.html", f'<meta charset="{charset}">{text}'.encode(codec))) == [text]
    message = f"Subject: s\nContent-Type: text/plain; charset={charset}\n\n{text}"
    assert words(read("a.eml", message.encode(codec))) == [text]


@pytest.mark.parametrize(
    ("codec", "charset", "name"),
    [
        ("latin-1", None, "José Muñoz"),
        ("latin-1", "utf-8", "José Muñoz"),
        ("latin-1", "us-ascii", "José Muñoz"),
        ("utf-8", "iso-8859-1", "José Muñoz"),
        ("koi8-r", "KOI8-R", "Иван Петров"),
    ],
)
def test_raw_bytes_in_headers_are_read(read, codec, charset, name):
    declared = f'; charset="{charset}"' if charset else ""
    message = f"Subject: {name}\n =?utf-8?q?=E2=82=AC?=\nFrom: {name} <j@example.com>\n"
    message += f'Content-Type: text/plain; name="{name}.txt"{declared}\n\nhello'
    document = read("a.eml", message.encode(codec)).document
    assert document.headers == {"subject": f"{name} €", "from": f"{name} <j@example.com>"}
    assert document.sections == [("hello", None, f"{name}.txt")]


def test_mail_that_breaks_the_standard_is_read(tmp_path):
    endings = {
        "no recipient": "To: undisclosed-recipients:;;\n\nrescission",
        "no charset": "Content-Type: text/plain; charset=unknown-8bit\n\nrescission",
        "no boundary": "Content-Type: multipart/mixed\n\nrescission",
        "blank HTML": "Content-Type: multipart/alternative; boundary=b\n\n--b\n\nrescission\n--b\n"
        f"Content-Type: text/html\n\n{'<p> ' * 50}\n--b--",
        "packed message": "Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
        + base64.encodebytes(mail("rescission")).decode(),
    }
    for name, ending in endings.items():
        (tmp_path / f"{name}.eml").write_text(f"From: Sales, EU <Sales@Example.com>\n{ending}")
    found = TableIndex(n_jobs=1).fit(tmp_path).search("rescission")
    assert {*found["file"]} == {f"{name}.eml" for name in endings}
    assert {*found["sender"]} == {"sales@example.com"}
    assert found["passage"].str.ends_with("rescission").all()


def test_bad_files_are_named_with_their_reasons_and_the_rest_are_indexed(tmp_path):
    unpacked = io.BytesIO()
    with zipfile.ZipFile(unpacked, "w") as archive:
        archive.writestr("word/document.xml", "")
        archive.infolist()[0].file_size = 1 << 30
    sealed = b"Subject: s\nContent-Type: application/pkcs7-mime\n\nAAAA"
    bad = {
        "cut.pdf": (pdf("text")[:60], "is damaged"),
        "empty.pdf": (b"", "is damaged"),
        "locked.pdf": (pdf("text", trailer=LOCK), "is encrypted"),
        "scan1.pdf": (pdf(SCAN), "scanned"),
        "scan2.pdf": (pdf(SCAN), "scanned"),
        "long.pdf": (pdf(*[""] * 20_001), "20,000 pages"),
        "cut.docx": (word("text")[:500], "is damaged"),
        "locked.docx": (b"\xd0\xcf\x11\xe0" + bytes(600), "is encrypted"),
        "vast.docx": (unpacked.getvalue(), "bytes unpacked"),
        "noise.eml": (bytes(range(256)), "is damaged"),
        "deep.eml": (nested(60), "50 levels"),
        "deeper.eml": (nested(1500), "50 levels"),
        "sealed.eml": (sealed, "is encrypted"),
        "picture.txt": (b"\x89PNG\r\n" + bytes(range(256)), "is not text, or is in an unusual"),
        "vast.txt": (b"", "536,870,912 bytes"),
    }
    for name, (content, _) in {**bad, "good.html": (html("fine"), "")}.items():
        (tmp_path / name).write_bytes(content)
    os.truncate(tmp_path / "vast.txt", 600_000_000)
    with pytest.warns(UserWarning, match="left out") as caught:
        index = TableIndex().fit(tmp_path)
    assert index.search("fine")["file"][0] == "good.html"
    for name, (_, reason) in bad.items():
        assert any(f"'{name}'" in str(w.message) and reason in str(w.message) for w in caught), name


def test_a_reader_that_crashes_or_hangs_costs_one_file(tmp_path, monkeypatch):
    crashing = "import os, pypdfium2; pypdfium2.PdfDocument = lambda data: os._exit(1); "
    monkeypatch.setattr(files, "_PROGRAM", crashing + files._PROGRAM)
    for path in (paths := [tmp_path / "a.pdf", tmp_path / "b.html"]):
        path.write_text("fine")
    crashed, fine = files.read_files(paths, None, 1, Mock())
    assert "crashed" in crashed.fault
    assert words(fine) == ["fine"]
    monkeypatch.setattr(files, "_PROGRAM", "import time; time.sleep(60)")
    monkeypatch.setattr(files, "MAX_SECONDS", 0.2)
    assert all("0.2 seconds" in each.fault for each in files.read_files(paths, None, 2, Mock()))


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="this system has no such signal")
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_ends_the_readers_and_does_not_wait_for_them(tmp_path, monkeypatch, threads):
    processes, starting = [], threading.Lock()

    def start(*arguments, **options):
        with starting:
            processes.append(process := subprocess.Popen(*arguments, **options))
            if len(processes) == threads:  # before the last one's thread knows of it
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return process

    monkeypatch.setattr(files, "Popen", start)
    monkeypatch.setattr(files, "_PROGRAM", "import time; time.sleep(20)")
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            files.read_files([tmp_path / "a.pdf"] * 9, None, threads, Mock())
    finally:
        signal.signal(signal.SIGINT, previous)
    assert [process.wait(10) for process in processes] == [-signal.SIGKILL] * threads
