import errno
import os
import signal
import stat
import subprocess
import sys

import pytest

from vecinos.runtime.files import atomic_write, refuse_overwriting

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and permissions")


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old.csv"
    path.write_bytes(b"old")
    return path


def write(path, content=b"new"):
    with atomic_write(path) as stream:
        stream.write(content)


def test_the_old_file_stays_until_the_new_one_is_complete(old):
    with atomic_write(old) as stream:
        stream.write(b"new")
        stream.flush()
        assert old.read_bytes() == b"old"
    assert old.read_bytes() == b"new"
    assert list(old.parent.iterdir()) == [old]


def test_an_interruption_leaves_no_trace(old):
    with pytest.raises(KeyboardInterrupt), atomic_write(old):
        raise KeyboardInterrupt
    assert old.read_bytes() == b"old"
    assert list(old.parent.iterdir()) == [old]


def test_a_full_disk_leaves_the_old_file_and_is_reported_under_its_name(old, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*old\.csv"):
        write(old)
    assert old.read_bytes() == b"old"
    assert list(old.parent.iterdir()) == [old]


@posix_only
def test_permissions_are_the_usual_ones_or_the_old_ones(old):
    write(old.with_name("new.csv"))
    assert old.with_name("new.csv").stat().st_mode == old.stat().st_mode
    old.chmod(0o640)
    write(old)
    assert stat.S_IMODE(old.stat().st_mode) == 0o640


@posix_only
def test_a_link_stays_a_link(old):
    link = old.with_name("link")
    link.symlink_to(old)
    write(link)
    assert link.is_symlink()
    assert old.read_bytes() == b"new"


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe)
        assert reader.read() == b"new"
    assert pipe.is_fifo()


@posix_only
def test_an_input_is_recognised_under_any_name(old):
    soft, hard, other = (old.with_name(name) for name in ("soft", "hard", "other"))
    soft.symlink_to(old)
    hard.hardlink_to(old)
    other.write_bytes(b"old")
    for output in (old, soft, hard, old.parent / ".." / old.parent.name / old.name):
        with pytest.raises(ValueError, match="would overwrite the input"):
            refuse_overwriting(output, ["-", other, old])
    refuse_overwriting(other, [old])
    refuse_overwriting(old.with_name("absent"), [old])


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_that_ends_the_process_leaves_no_draft(old, name):
    code = f"""
import signal, sys
sys.path[:] = {sys.path}
from vecinos.runtime.files import atomic_write
signal.signal(signal.{name}, signal.SIG_DFL)  # nohup ignores SIGHUP
with atomic_write({str(old)!r}) as stream:
    stream.write(b"new")
    signal.raise_signal(signal.{name})
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -getattr(signal, name)
    assert (list(old.parent.iterdir()), old.read_bytes()) == ([old], b"old")


def test_signal_handlers_are_left_as_they_were(old):
    for handler in signal.SIG_DFL, signal.default_int_handler:
        usual = signal.signal(signal.SIGTERM, handler)
        write(old)
        assert signal.signal(signal.SIGTERM, usual) == handler
