"""Text is read as it was saved, and other people's files are not replaced."""

import pytest

from compatrix.errors import InputError
from compatrix.system.files import refuse_to_overwrite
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
