"""Deleting and rewriting files, with no harm to what is beside them."""

import pytest

from looppool.system.files import remove, remove_if_no_files, rewrite_lines


def test_a_link_to_a_folder_goes_and_the_folder_stays(project):
    file = project.write("folder/file", "")
    (link := project.path / "link").symlink_to("folder")
    remove(link)
    assert file.exists() and not link.is_symlink()


def test_an_agent_folder_that_has_got_a_file_stays(project):
    file = project.write(".claude/settings.json", "")
    (empty := project.path / ".claude/empty").mkdir()
    remove_if_no_files(project.path / ".claude")
    assert file.exists() and not empty.exists()


def test_a_file_that_would_not_keep_its_encoding_is_not_rewritten(project):
    (file := project.path / "task").write_bytes(data := "\ufeffStatus: todo".encode("utf_16_be"))
    with pytest.raises(UnicodeError):
        rewrite_lines(file, "Status: done")
    assert file.read_bytes() == data
