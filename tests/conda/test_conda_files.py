"""conda's files give the packages that micromamba or pixi installs from them."""

import hashlib
import json
import os
import random
import shutil
import subprocess
import sys

import pytest
import yaml
from leaks import basic, leak_in, leaks_under, secret
from support import Project

from compatrix.answers.stacks import stated_stack
from compatrix.config.environments.conda_packages import locked_at
from compatrix.config.load import load
from compatrix.config.overrides import Overrides
from compatrix.errors import InputError
from compatrix.model.cell import Cell
from compatrix.model.environment import Choice
from compatrix.sources.conda.source import CondaForge
from compatrix.sources.protocol import Refused
from compatrix.system import machine

PYTHON = f"3.{sys.version_info.minor}"
SUBDIR = machine.subdir()
HERE = {"source": "pypi", "platform": SUBDIR, "python": PYTHON, "cuda": "default"}
needs_micromamba = pytest.mark.skipif(not shutil.which("micromamba"), reason="no micromamba")
needs_pixi = pytest.mark.skipif(not shutil.which("pixi"), reason="no pixi")


@pytest.fixture(autouse=True)
def own_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CONDARC", str(tmp_path / "condarc"))
    monkeypatch.setenv("CONDA_PKGS_DIRS", str(tmp_path / "pkgs"))
    monkeypatch.setenv("MAMBA_ROOT_PREFIX", str(tmp_path / "mamba"))
    monkeypatch.setenv("PIXI_CACHE_DIR", str(tmp_path / "pixi"))


@pytest.fixture
def solve(tmp_path):
    """The lock of a file, under further axes, with what checks need."""

    def lock_of(file, needs=(), choice=None, **axes):
        stack = stated_stack(str(file), HERE, tmp_path, choice=choice)
        stack.spec.require_installable()
        matrix = load(None, None, Overrides())
        cell = Cell.of({**stack.cell_in(matrix).axes, **axes})
        source = CondaForge(matrix.within(cell.axes["env"]))
        lock = source.solve(cell)
        return source.extend(cell, lock, needs) if needs else lock

    return lock_of


@pytest.fixture
def folder(tmp_path, forge):
    return Project(tmp_path / "project", dict(os.environ))


def urls(lock):
    """Each conda package as `channel/subdir/file`."""
    found = set()
    for artifact in lock.artifacts:
        if artifact.origin == "conda":
            record = artifact.record["package"]
            found.add(f"{os.path.basename(record['channel'])}/{record['subdir']}/{record['file']}")
    return found


def tool(*words, cwd=None):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def in_prefix(prefix):
    found = set()
    for path in prefix.glob("conda-meta/*.json"):
        found.add("/".join(json.loads(path.read_text())["url"].split("/")[-3:]))
    return found


def write(path, **keys):
    path.write_text(yaml.safe_dump(keys))
    return path


def explicit(path, forge, *files):
    python = next((forge.folder / SUBDIR).glob("python-*"))
    path.write_text("\n".join(["@EXPLICIT", *(file.as_uri() for file in (python, *files))]))
    return path


def conda_lock(path, forge, categories, wheels=()):
    """`categories` holds the files of each."""
    python = next((forge.folder / SUBDIR).glob("python-*"))
    entries = []
    for category, files in {**categories, "main": [python, *categories["main"]]}.items():
        for file in files:
            name, version, _ = file.name.rsplit("-", 2)
            url = f"https://conda.anaconda.org/conda-forge/{SUBDIR}/{file.name}"
            checksum = {"sha256": hashlib.sha256(file.read_bytes()).hexdigest()}
            entry = {"name": name, "version": version, "manager": "conda", "url": url}
            entries.append({**entry, "hash": checksum, "category": category})
    for file in wheels:
        name, version = file.name.split("-")[:2]
        checksum = {"sha256": hashlib.sha256(file.read_bytes()).hexdigest()}
        entry = {"name": name, "version": version, "manager": "pip", "url": file.as_uri()}
        entries.append({**entry, "hash": checksum, "category": "main"})
    metadata = {"channels": [{"url": "conda-forge"}], "platforms": [SUBDIR]}
    packages = [{**entry, "platform": SUBDIR} for entry in entries]
    return write(path, version=1, metadata=metadata, package=packages)


@needs_micromamba
@pytest.mark.parametrize("seed", range(6))
def test_each_file_gives_what_micromamba_installs(seed, forge, new_channel, solve, tmp_path):
    chance = random.Random(seed)
    first, second = new_channel("first"), new_channel("second")
    forge.add("pip", "25.0")
    # micromamba would look up the name conda-forge on the network, whatever the alias.
    (tmp_path / "condarc").write_text(f"channels: ['{forge.folder.as_uri()}']")
    names = [f"lib{letter}" for letter in "abcde"]
    specs = [f"python={PYTHON}"]
    for number, name in enumerate(names):
        channels = [forge, *chance.sample([first, second], chance.randint(0, 2))]
        depends = chance.sample(names[:number], min(number, chance.randint(0, 2)))
        for channel in channels:
            for version in ("1.0", "1.0.1", "1.1", *["2.0"] * (channel is forge)):
                channel.add(name, version, depends, build="mkl_0")
                channel.add(name, version, depends, build="plain_1")
        home = chance.choice(channels).folder.as_uri()
        forms = [name, f"{name}=1.0", f"{name} ==1.0", f"{name}=*=mkl*", f"{name}=1.1=mkl_0"]
        forms += [f"{home}::{name}", f"{name} >=2", f"{name} 1.0|1.0.1", f"{name}[build=mkl*]"]
        if number == 4 or chance.random() < 0.7:
            specs.append(chance.choice(forms))
    channels = [one.folder.as_uri() for one in chance.sample([first, second], 2)]
    channels += chance.choice([[], [forge.folder.as_uri(), "nodefaults"]])
    file = write(tmp_path / "environment.yml", channels=channels, dependencies=specs)
    prefix = tmp_path / "made"
    tool("micromamba", "create", "-y", "-p", prefix, "-f", file)
    expected = in_prefix(prefix)
    assert urls(solve(file)) == expected

    # A newer build changes nothing that has been written down.
    first.add("libe", "3.0")
    (prefix / "pyvenv.cfg").unlink()
    (prefix / "pyvenv.cfg").write_text("include-system-site-packages = false")
    assert urls(solve(prefix)) == expected
    for flags in (["--explicit"], ["--json"]):
        (tmp_path / "list").write_text(tool("micromamba", "list", "-p", prefix, *flags))
        assert urls(solve(tmp_path / "list")) == expected, flags


@needs_pixi
def test_a_pixi_lock_gives_what_pixi_installs(forge, wheel, solve, tmp_path):
    forge.add("lib", "1.0", build="old_0")
    forge.add("lib", "1.0", build="new_1")
    forge.add("checker", "1.0")
    (tmp_path / "pixi.toml").write_text(f"""
        [workspace]
        channels = ["{forge.folder.as_uri()}"]
        platforms = ["{SUBDIR}"]
        [dependencies]
        lib = {{version = "*", build = "old*"}}
        [feature.test.dependencies]
        checker = "*"
        [environments]
        test = ["test"]
    """)
    tool("pixi", "install", "--all", cwd=tmp_path)
    forge.add("checker", "2.0")
    lock, envs = tmp_path / "pixi.lock", tmp_path / ".pixi/envs"
    assert urls(solve(lock)) == in_prefix(envs / "default")
    assert urls(solve(lock, choice=Choice(groups=("test",)))) == in_prefix(envs / "test")
    assert urls(solve(lock, ["checker"])) == in_prefix(envs / "test")


def test_conda_lock_s_categories_are_groups_and_serve_the_checks(forge, wheel, solve, tmp_path):
    categories = {name: [forge.add(f"of{name}", "1.0")] for name in ("main", "dev", "docs")}
    forge.add("ofdocs", "2.0")
    forge.add("pure", "1.0")
    wheel("pure", "1.0", "absent")
    wheels = list((tmp_path / "wheels").iterdir())
    file = conda_lock(tmp_path / "conda-lock.yml", forge, categories, wheels)
    lock = solve(file)
    assert lock.versions.keys() == {"python", "ofmain", "ofdev", "pure"}
    assert lock.by_name["pure"].url == wheels[0].as_uri()
    lock = solve(file, choice=Choice(groups=("docs",), no_default_groups=True))
    assert lock.versions.keys() == {"python", "ofmain", "ofdocs", "pure"}
    assert solve(file, ["ofdocs"]).versions["ofdocs"] == "1.0"
    with pytest.raises(InputError, match="no category named 'doc'"):
        solve(file, choice=Choice(extras=("doc",)))


def test_a_whole_environment_is_not_solved_and_stays_when_it_grows(forge, solve, tmp_path):
    app = forge.add("app", "1.0", ["lib >=2", "missing", "__cuda"])
    file = explicit(tmp_path / "list", forge, app, forge.add("lib", "1.0"))
    forge.add("lib", "2.0")
    forge.add("missing", "1.0")
    forge.add("checker", "1.0", ["lib"])
    forge.add("checker", "2.0", ["lib >=2"])
    own = {"app": "1.0", "lib": "1.0", "python": f"{PYTHON}.1"}
    assert solve(file).versions == own
    assert solve(file, ["checker"]).versions == {**own, "checker": "1.0"}


def test_an_axis_moves_one_package_and_what_is_released_with_it(forge, solve, tmp_path):
    files = {}
    for version in ("2.5.1", "2.6.0", "2.7.0"):
        native = forge.add("libtorch", version, files={"lib/torch": version})
        depends = [f"libtorch =={version}", "sympy >=2" if version == "2.7.0" else "sympy"]
        files[version] = [native, forge.add("pytorch", version, depends)]
    file = explicit(tmp_path / "list", forge, *files["2.5.1"], forge.add("sympy", "1.0"))
    forge.add("sympy", "1.0", build="newer_1")
    forge.add("sympy", "2.0")
    lock = solve(file, torch="2.6.0")
    assert (lock.versions["libtorch"], lock.versions["sympy"]) == ("2.6.0", "1.0")
    assert lock.by_name["sympy"].build == "0"
    with pytest.raises(Refused, match="sympy") as raised:
        solve(file, torch="latest")
    assert raised.value.outcome == "conflict"


def test_another_python_keeps_each_version(forge, solve, tmp_path):
    forge.add("python", "3.8.1", files={"bin/python": ""})
    own = forge.add("lib", "1.0", [f"python {PYTHON}.*"], build="own_0")
    for version in ("1.0", "2.0"):
        forge.add("lib", version, ["python 3.8.*"], build="py38_0")
    file = tmp_path / "list"
    python = forge.folder / SUBDIR / f"python-{PYTHON}.1-0.tar.bz2"
    file.write_text(f"@EXPLICIT\n{python}\n{own}")
    lock = solve(file, python="3.8")
    assert lock.versions == {"lib": "1.0", "python": "3.8.1"}
    forge.add("lib", "3.0", ["python_abi 3.14.*"], build="py314_0")
    assert solve(file, python="3.8", lib="latest").versions["lib"] == "2.0"


def test_what_cannot_be_had_is_refused_by_name(forge, new_channel, solve, tmp_path):
    lib, file = forge.add("lib", "1.0"), tmp_path / "list"
    file.write_text(f"python={PYTHON}.1=0\nlib=1.0=other_0")
    with pytest.raises(Refused, match=r"lib 1\.0 other_0 for .* is not in conda-forge"):
        solve(file)
    explicit(file, forge, lib).write_text(f"{file.read_text()}#{'0' * 64}")
    with pytest.raises(Refused, match=r"lib 1\.0 0 .* is not the locked file"):
        solve(file)
    with pytest.raises(InputError, match=r"list:3: gone comes from .* which is not here"):
        solve(explicit(file, forge, lib.with_name("gone-1-0.conda")))
    own = new_channel("own")
    own.add("python", f"{PYTHON}.1", files={"bin/python": ""})
    for keys in (
        {"channels": ["./own", "nodefaults"], "dependencies": ["lib"]},
        {"dependencies": ["./own::lib"]},
    ):
        with pytest.raises(Refused, match="no build of lib"):
            solve(write(file, **keys))


def test_defaults_are_the_user_s_default_channels(forge, new_channel, solve, tmp_path):
    main = new_channel("main")
    main.add("lib", "1.0", build="h1_0")
    forge.add("lib", "1.0", build="h1_0")
    (tmp_path / "condarc").write_text(f"default_channels: ['{main.folder.as_uri()}']")
    file = tmp_path / "list"
    file.write_text(f"lib  1.0  h1_0\npython  {PYTHON}.1  0  conda-forge")
    assert f"main/{SUBDIR}/lib-1.0-h1_0.tar.bz2" in urls(solve(file))


def test_the_pip_list_comes_from_its_own_index(forge, wheel, solve, tmp_path):
    forge.add("app", "1.0", ["lib", "shared"])
    for name in ("lib", "shared", "pure"):
        forge.add(name, "2.0")
    wheel("lib", "1.0")
    wheel("shared", "3.0")
    for version in ("1.0", "1.1"):
        wheel("pure", version, "shared")
    pip = {"pip": ["--find-links wheels", "pure<1.1", "lib==1.0"]}
    file = write(tmp_path / "environment.yml", dependencies=["app", pip])
    found = {one.name: (one.version, one.origin) for one in solve(file).artifacts}
    assert (found["pure"], found["lib"]) == (("1.0", "pypi"), ("1.0", "pypi"))
    assert found["shared"] == ("2.0", "conda")
    assert solve(file, pure="latest").versions["pure"] == "1.1"


def test_an_alias_does_not_get_the_name_of_its_package(forge, solve, tmp_path):
    forge.add("typing_extensions", "4.0")
    alias = {"share/licence": os.urandom(4000).hex()}
    forge.add("typing-extensions", "4.0", ["typing_extensions"], files=alias)
    lock = solve(write(tmp_path / "environment.yml", dependencies=["typing-extensions"]))
    assert lock.by_name["typing-extensions"].record["package"]["name"] == "typing_extensions"


def test_specs_that_ask_for_cuda_get_it(forge, solve, tmp_path):
    forge.add("pytorch", "2.5.1", build="cpu_0")
    forge.add("pytorch", "2.5.1", ["__cuda"], build="cuda126_1")
    for spec, build in (("pytorch", "cpu_0"), ("pytorch=*=cuda*", "cuda126_1")):
        file = write(tmp_path / "environment.yml", dependencies=[spec])
        assert solve(file).by_name["torch"].build == build


def test_run_takes_conda_s_packages_unless_pypi_is_named(folder, forge, wheel, tmp_path):
    site = f"lib/python{PYTHON}/site-packages"
    forge.add("matplotlib-base", "3.9.0", ["python"], files={f"{site}/matplotlib.py": ""})
    forge.add("matplotlib", "3.9.0", ["matplotlib-base ==3.9.0"], files={"share/meta": ""})
    forge.add("libzlib", "1.3.1", files={"lib/z": ""})
    wheel("matplotlib", "3.9.0")
    folder.write("case.py", "import matplotlib")
    folder.write("environment.yml", "dependencies: [matplotlib=3.9.0, libzlib]")
    on_pypi = ("--axis", "source=pypi")
    folder.variables["UV_FIND_LINKS"] = str(tmp_path / "wheels")
    for flag in ("--env", "--with"):
        row = folder.run("case.py", flag, "environment.yml").one(case="case")
        assert (row["outcome"], row["axes"]["source"]) == ("pass", "conda-forge")
        assert row["packages"]["libzlib"] == "1.3.1"
        assert "conda-matplotlib" not in row["axes"]
        done = folder.cli("run", "case.py", flag, "environment.yml", *on_pypi)
        assert "without its native packages: libzlib" in done.stdout + done.stderr
    folder.write("environment.yml", "dependencies: [matplotlib, ours=1.0.0]")
    done = folder.cli("run", "case.py", "--env", "environment.yml", *on_pypi, status=2)
    assert "'ours'" in done.stderr


def test_with_holds_a_lock_s_builds_under_an_axis(folder, forge, wheel, tmp_path):
    files = [forge.add("app", "1.0", ["lib"]), forge.add("lib", "1.0")]
    forge.add("app", "1.0", ["lib"], build="newer_1")
    forge.add("lib", "2.0")
    wheel("pure", "1.0")
    wheels = (tmp_path / "wheels").iterdir()
    folder.write("case.py", "import app, pure")
    conda_lock(folder.path / "conda-lock.yml", forge, {"main": files}, wheels)
    for flag in ("--with", "--env"):
        rows = folder.run("case.py", flag, "conda-lock.yml", "--axis", "lib=1.0.0,2.0.0")
        rows = rows.where(case="case")
        assert sorted(row["packages"]["lib"] for row in rows) == ["1.0", "2.0"]
        assert {(row["outcome"], row["builds"]["app"]) for row in rows} == {("pass", "0")}


def test_blame_names_a_build_between_a_file_and_a_stored_lock(folder, forge, wheel, tmp_path):
    mutex = forge.add("_mutex", "1", files={"share/mutex": ""})
    old = [
        mutex,
        forge.add("app", "1.0", ["lib * good_*"]),
        forge.add("lib", "1.0", build="good_0"),
    ]
    new = [
        mutex,
        forge.add("app", "2.0", ["lib * bad_*"]),
        forge.add("lib", "1.0", ["helper"], build="bad_1", source="import helper\n1 / 0"),
        forge.add("helper", "1.0"),
    ]
    wheel("pure", "1.0", "lib")
    wheels = list((tmp_path / "wheels").iterdir())
    folder.write("case.py", "import lib, pure")
    conda_lock(folder.path / "old.yml", forge, {"main": old}, wheels)
    conda_lock(folder.path / "new.yml", forge, {"main": new}, wheels)
    cell = folder.run("case.py", "--env", "old.yml").one(case="case")["cell"]
    for good in ("old.yml", cell):
        words = ("blame", "case.py", "--good", good, "--bad", "new.yml", "--json")
        answer = json.loads(folder.cli(*words).stdout)
        assert answer["culprits"] == ["lib"]


def test_a_bare_url_under_pip_is_installed(folder, forge, tmp_path):
    folder.write_local_project("ours", "")
    repository = folder.path / "ours"
    tool("git", "init", "-q", cwd=repository)
    tool("git", "add", ".", cwd=repository)
    tool("git", "-c", "user.name=a", "-c", "user.email=a@b", "commit", "-qm.", cwd=repository)
    forge.add("ours", "9.0")
    folder.write("cases/case.py", "import ours")
    pip = {"pip": [f"git+{repository.as_uri()}"]}
    write(folder.path / "environment.yml", dependencies=["python", pip])
    row = folder.run("cases/case.py", "--env", "environment.yml").one(case="case")
    assert (row["outcome"], row["from_pypi"]) == ("pass", ["ours"])


@pytest.mark.parametrize(
    "location",
    [
        "git+ssh://git@host/a.git?subdirectory=sub&branch=main#abc123",
        "git+ssh://git@host/a.git@main?subdirectory=sub#abc123",
        "git+ssh://git@host/a.git@abc123#subdirectory=sub",
    ],
)
def test_a_git_source_is_held_at_its_commit(location, tmp_path):
    locked = locked_at("a", "1", location, "", tmp_path)
    assert locked.url == "git+ssh://git@host/a.git@abc123#subdirectory=sub"


def test_a_list_without_its_python_is_solved(forge, solve, tmp_path):
    forge.add("app", "1.0", ["lib"])
    forge.add("app", "1.0", ["lib"], build="newer_1")
    forge.add("lib", "1.0")
    (tmp_path / "list").write_text("# packages in environment at /opt:\napp  1.0  0  conda-forge")
    lock = solve(tmp_path / "list")
    assert (lock.versions.keys(), lock.by_name["app"].build) == ({"app", "lib", "python"}, "0")


@pytest.mark.parametrize("form", ["channels", "spec", "explicit"])
def test_a_file_s_login_reaches_its_channel_and_is_not_written(
    form, folder, forge, new_channel, index, tmp_path
):
    password = secret("channel", "")
    lib = new_channel("private").add("lib", "1.0")

    def serve(request):
        file = tmp_path / request.path.lstrip("/")
        if request.headers["Authorization"] != basic("ci", password):
            return request.answer(401)
        return request.answer(200, file.read_bytes()) if file.is_file() else request.answer(404)

    index.fault = serve
    url, file = f"http://ci:{password}@{index.url.split('/')[2]}/private", tmp_path / "env"
    if form == "channels":
        write(file, channels=[url], dependencies=["lib"])
    elif form == "spec":
        write(file, dependencies=[f"{url}::lib"])
    else:
        explicit(file, forge).write_text(f"{file.read_text()}\n{url}/{SUBDIR}/{lib.name}")
    folder.write("case.py", "import lib")
    done = folder.cli("run", "case.py", "--env", str(file), "-v")
    assert "2 pass" in done.stdout
    assert not leak_in((done.stdout + done.stderr).encode())
    assert leaks_under(tmp_path, but=[file]) == {}


def test_what_pip_has_installed_over_conda_s_package_is_pip_s(forge, one_cell, tmp_path):
    info = f"lib/python{PYTHON}/site-packages/lib-1.0.dist-info"
    files = {f"{info}/METADATA": "Name: lib\nVersion: 1.0\n", f"{info}/INSTALLER": "uv"}
    forge.add("lib", "1.0", ["python"], files=files)
    source, cell = one_cell({"lib": "1.0.0"})
    prefix = tmp_path / "prefix"
    source.install(source.solve(cell), prefix)
    assert stated_stack(str(prefix), HERE, tmp_path).packages["lib"].conda["build"] == "0"
    (prefix / info / "INSTALLER").unlink()
    (prefix / info / "INSTALLER").write_text("pip")
    assert stated_stack(str(prefix), HERE, tmp_path).packages["lib"].conda is None


def test_lowest_stays_within_the_file_s_bounds(forge, solve, tmp_path):
    for version in ("1.0", "2.0", "3.0"):
        forge.add("lib", version)
    file = write(tmp_path / "environment.yml", dependencies=["lib>=2"])
    assert solve(file, lib="lowest").versions["lib"] == "2.0"


def test_the_latest_of_a_pip_package_keeps_to_the_date(forge, index, one_cell, tmp_path):
    index.add("lib", "1.0", date="2024-01-01")
    index.add("lib", "2.0", date="2024-06-01")
    write(tmp_path / "environment.yml", dependencies=[f"python={PYTHON}", {"pip": ["lib"]}])
    keys = {"packages": ["environment.yml"], "indexes": [index.url], "as-of": "2024-03-01"}
    source, cell = one_cell({"lib": "latest"}, cases=[], **keys)
    assert source.solve(cell).versions["lib"] == "1.0"
