"""A file is replaced whole or not at all."""

import errno
import os
import stat

import pytest

from fastsubset._core.files import replace_file

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions, links and pipes")


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path, monkeypatch, fault):
    def fail(_):
        raise fault

    (path := tmp_path / "old").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    for target in (path, tmp_path / "new"):
        with pytest.raises(type(fault)):
            replace_file(target, b"new")
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"old": b"old"}


def test_an_error_names_the_path_that_was_given(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        replace_file(tmp_path / "absent" / "file", b"")
    assert caught.value.filename == str(tmp_path / "absent" / "file")


@posix
def test_a_new_file_follows_the_umask_and_an_old_one_keeps_its_permissions(tmp_path):
    path, umask = tmp_path / ("n" * 255), os.umask(0o027)
    try:
        replace_file(path, b"first")
        assert stat.S_IMODE(path.stat().st_mode) == 0o640
        path.chmod(0o664)
        replace_file(path, b"next")
    finally:
        os.umask(umask)
    assert (stat.S_IMODE(path.stat().st_mode), path.read_bytes()) == (0o664, b"next")


@posix
def test_a_link_is_followed_whether_or_not_its_file_exists(tmp_path):
    (link := tmp_path / "link").symlink_to("file")
    for content in (b"first", b"next"):
        replace_file(link, content)
        assert link.is_symlink()
        assert (tmp_path / "file").read_bytes() == content


@posix
def test_a_pipe_and_a_redirected_stream_are_written_to(tmp_path, capfd):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        replace_file(pipe, b"piped")
        assert reader.read() == b"piped"
    os.write(1, b"before ")
    replace_file("/dev/stdout", b"after")
    assert capfd.readouterr().out == "before after"
