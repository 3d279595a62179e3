"""Text is read as it was saved, and other people's files are not replaced."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from compatrix.errors import InputError
from compatrix.system.files import read_text, refuse_to_overwrite
from compatrix.system.hashing import file_digest


def test_only_a_free_name_or_a_file_of_ours_may_be_written(tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    refuse_to_overwrite(file, "move it", mark="# ours")
    file.write_text("first\n# ours\n")
    refuse_to_overwrite(file, "move it", mark="# ours")
    refuse_to_overwrite(file, "move it", digests=[file_digest(file)])
    link.symlink_to(file)
    for path, proof in [
        (file, {}),
        (file, {"mark": "# other"}),
        (file, {"digests": ["0" * 64]}),
        (link, {"mark": "# ours"}),
        (tmp_path, {"digests": [""]}),
    ]:
        with pytest.raises(InputError, match=f"{path.name}: compatrix did not write.*move it"):
            refuse_to_overwrite(path, "move it", **proof)


# NUL, the marks that may start and end a file, and its line ends are not part of its text.
LETTERS = st.characters(codec="utf-8", exclude_characters="\0\r\ufeff\x1a")


@settings(deadline=None, database=None, derandomize=True)
@given(st.text(LETTERS))
@example("Ã©\xa0Â")
@example("+/v8 starts as UTF-7 does")
@example("# coding: cp1252\né")
def test_valid_utf_8_comes_back_unchanged(tmp_path_factory, text):
    file = tmp_path_factory.getbasetemp() / "text"
    file.write_bytes(text.encode())
    assert read_text(file) == text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", ["a: 1\n", "# “Müller” – 5 €\n", "x\n" * 3000 + "é\n"], ids=len)
def test_what_editors_and_shells_write_reads_the_same(tmp_path, encoding, text):
    (tmp_path / "file").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_text(tmp_path / "file") == text


@pytest.mark.parametrize(
    ("data", "line"),
    [
        ("a: 1\r\n# Müller\r\n".encode("cp1252"), 2),
        ("a: 1\n\n# Müller\n".encode("cp850"), 3),
        (b"\xef\xbb\xbfa\n\xff", 2),
        ("a: 1\nb: 2\n".encode("utf-16")[:-1], 2),
        ("a: 1\nb: 2\n".encode("utf-32")[:-1], 2),
        (b"\x81\x8d\xff", 1),
    ],
)
def test_other_bytes_are_refused_with_their_line(tmp_path, data, line):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(InputError, match=f"file:{line}: not UTF-.*save the file as UTF-8"):
        read_text(tmp_path / "file")
