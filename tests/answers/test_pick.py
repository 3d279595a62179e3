import hashlib
import subprocess
import sys
import tomllib

import yaml
from support import wheel
from uv import find_uv_bin


def test_pick_steps_back_to_the_newest_stack_that_passes(index, project, publish, ask):
    publish(v1="good", v2="good", v3="bad")
    checksum = hashlib.sha256(index.files["lib-2-py3-none-any.whl"][2]).hexdigest()
    text = project.cli("pick", "case.py").stdout
    assert f"lib==2 \\\n    --hash=sha256:{checksum}\n" in text
    project.cli("pick", "case.py", "-o", "pylock.toml")
    (package,) = tomllib.loads((project.path / "pylock.toml").read_text())["packages"]
    assert package["wheels"][0]["hashes"] == {"sha256": checksum}
    older = ask("pick", "case.py", "--require", "lib<2", "--format", "environment.yml")
    assert yaml.safe_load(older["text"])["dependencies"][-1] == {"pip": ["lib==1"]}


def test_pick_keeps_to_the_matrix_and_writes_nothing_if_all_fail(project, publish, ask):
    publish(v1="good", v2="bad", v3="good", v4="good")
    assert ask("pick", "case.py", "--axis", "lib=1,3,2")["packages"] == {"lib": "3"}
    words = ("--axis", "lib=1,2", "--require", "lib>1", "-o", "out.txt")
    assert ask("pick", "case.py", *words, status=1)["packages"] is None
    assert not (project.path / "out.txt").exists()


def test_the_lock_that_pick_writes_installs_from_an_index_in_a_folder(project):
    name, data = wheel("lib", "1.0")
    project.write(f"simple/lib/{name}", "").write_bytes(data)
    project.write("simple/lib/index.html", f'<a href="{name}">{name}</a>')
    project.write("matrix.yaml", "axes: {lib: ['1.0']}\nindexes: [simple]\ncases: []")
    project.cli("pick", "-o", "out.txt")
    install = [find_uv_bin(), "pip", "install", "-p", sys.executable, "--target", "site"]
    where = {"cwd": project.path, "env": project.environment()}
    subprocess.run([*install, "-r", "out.txt"], check=True, **where)
    assert (project.path / "site/lib/__init__.py").exists()
