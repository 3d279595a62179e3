"""Traps made to fool reuse. In each, the second cell or run must fail as it does the plain way."""

import re

import pytest

SITE = "import os, sysconfig\nsite = sysconfig.get_path('purelib')\n"
TRAPS = {
    "lazy_import": "import core\nassert core.later() == '1.0.0'",
    "optional_import": "try:\n    import extra\nexcept ImportError:\n    extra = None\nassert not extra",
    "optional_spec": "from importlib.util import find_spec\nassert not find_spec('extra')",
    "optional_path": SITE + "assert not os.path.exists(site + '/extra')",
    "versioned_path": SITE + "assert os.path.isdir(site + '/side-1.0.0.dist-info')",
    "metadata": "from importlib.metadata import version\nassert version('side') == '1.0.0'",
    "absent_metadata": "from importlib.metadata import distributions as d\nassert not list(d(name='extra'))",
    "all_metadata": "from importlib.metadata import distributions as d\nassert len(list(d())) == 2",
    "entry_point": "from importlib.metadata import entry_points\nassert not entry_points(group='plugins')",
    "listing": SITE + "assert 'extra' not in os.listdir(site)",
    "data_file": SITE + "assert '1.0.0' in open(site + '/side/__init__.py').read()",
    "subprocess": "import subprocess, sys\nsubprocess.run([sys.executable, '-c', 'import side; assert side.VERSION < \"2\"'], check=True)",
    "shell": "import os\nassert os.system('python -c \"import extra\" 2>/dev/null')",
    "fork": "import os\nif not os.fork():\n    import side\n    os._exit(side.VERSION > '2')\nassert not os.wait()[1]",
    "thread": "from concurrent.futures import ThreadPoolExecutor as T\nassert T().submit(__import__, 'side').result().VERSION < '2'",
    "hard_exit": "import os, side\nos._exit(side.VERSION > '2')",
    "at_exit": "import atexit, os\natexit.register(lambda: __import__('side').VERSION > '2' and os._exit(1))",
    "forgotten_module": "import sys\nv = __import__('side').VERSION\ndel sys.modules['side']\nassert v < '2'",
}


@pytest.fixture
def two(project, index):
    later = "def later():\n    import side\n    return side.VERSION"
    index.add("core", "1.0.0", files={"core/__init__.py": later})
    index.add("side", "1.0.0")
    index.add("side", "2.0.0", ["extra"])
    plugin = {"extra/__init__.py": "", "INFO/entry_points.txt": "[plugins]\nx = extra:x\n"}
    index.add("extra", "1.0.0", files=plugin)
    project.write("matrix.yaml", "axes: {core: 1.0.0, side: [1.0.0, 2.0.0]}\ncases: [cases]")
    project.write(
        "cases/untouched.py", "import core, importlib.util as u\nassert u.find_spec('side')"
    )
    return project


def in_turn(project, *flags, status, env=None):
    project.run("--only", "side=1.0.0", *flags, env=env)
    return project.run("--only", "side=2.0.0", *flags, status=status, env=env)


def test_a_pass_holds_where_nothing_that_it_used_differs(two):
    row = in_turn(two, status=0).one(case="untouched")
    assert row["reused_from"].endswith("side-1.0.0")
    assert row["packages"]["side"] == "2.0.0"
    why = two.cli("show", "untouched", "--only", "side=2.0.0").stdout
    assert "the same here: core 1.0.0; it looked for side without reading" in why
    assert not [row for row in two.run("--no-reuse") if row["reused_from"]]


def test_an_installation_that_imported_something_new_is_not_called_reused(two):
    two.run("--only", "side=1.0.0")
    said = two.cli("run", "--only", "side=2.0.0").stderr
    assert "1 check ran, 1 reused" in said
    assert re.search(r"pass  env  [\d.]+ s", said)
    assert re.search(r"pass  untouched script  reused", said)


@pytest.mark.parametrize("portable", ["", "1"])
def test_no_trap_is_reused(two, portable):
    for name, body in TRAPS.items():
        two.write(f"cases/trap_{name}.py", body)
    rows = in_turn(two, status=1, env={"COMPATRIX_PORTABLE": portable})
    assert {row["case"] for row in rows.where(outcome="fail")} == {f"trap_{name}" for name in TRAPS}
    assert rows.one(case="untouched")["reused_from"]


def test_tritons_search_for_backends_depends_on_its_own_group_alone(two, index):
    search = "from importlib.metadata import entry_points\nALL = entry_points().select(group='triton.backends')"
    index.add(
        "triton", "1.0.0", files={"triton/__init__.py": "", "triton/backends/__init__.py": search}
    )
    backend = {"side/__init__.py": "", "INFO/entry_points.txt": "[triton.backends]\nx = side:x\n"}
    index.add("side", "3.0.0", files=backend)
    two.write("cases/compiles.py", "import triton.backends\nassert not triton.backends.ALL")
    assert in_turn(two, status=0).one(case="compiles")["reused_from"]
    assert two.run("--axis", "side=3.0.0", status=1).one(case="compiles")["outcome"] == "fail"


def test_a_pth_file_counts_as_used(two, index):
    index.add(
        "side", "3.0.0", files={"side/__init__.py": "", "a.pth": "import sys; sys.hooked = 1"}
    )
    two.write("cases/hooked.py", "import sys\nassert not hasattr(sys, 'hooked')")
    two.run("--only", "side=1.0.0")
    assert two.run("--axis", "side=3.0.0", status=1).one(case="hooked")["outcome"] == "fail"


@pytest.mark.real
def test_the_pth_file_of_coloredlogs_counts_only_when_it_is_switched_on(real_project):
    real_project.write("plain.py", "import logging\nassert not logging.getLogger().handlers")
    for env, status in (("{}", 0), ("{COLOREDLOGS_AUTO_INSTALL: 'yes'}", 1)):
        real_project.write("matrix.yaml", f"axes: {{six: 1.16.0}}\nenv: {env}\ncases: [plain.py]")
        real_project.run()
        rows = real_project.run("--axis", "coloredlogs=15.0.1", status=status)
        assert bool(rows.one(case="plain")["reused_from"]) == (status == 0)


@pytest.mark.parametrize(
    ("body", "file"),
    [
        ("import helper\nassert helper.OK", "cases/helper.py"),
        ("assert __import__('_hidden').OK", "cases/_hidden.py"),
        (
            "from pathlib import Path\nexec(Path(__file__).with_name('d.txt').read_text())\nassert OK",
            "cases/d.txt",
        ),
        (
            "from pathlib import Path\nexec((Path(__file__).parent.parent / 'far').read_text())\nassert OK",
            "far",
        ),
        (
            "import os\nd = os.open(os.path.dirname(__file__) + '/../data', 0)\nexec(os.read(os.open('f', 0, dir_fd=d), 99))\nassert OK",
            "data/f",
        ),
    ],
)
def test_an_edited_helper_or_data_file_is_noticed(two, body, file):
    two.write("cases/reader.py", body)
    for value, outcome in ((1, "pass"), (0, "fail"), (1, "pass")):
        two.write(file, f"OK = {value}")
        rows = two.run(status=1 - value)
        assert [row["outcome"] for row in rows.where(case="reader")] == [outcome] * 2


def test_a_change_of_mode_is_noticed_where_a_case_is_self_contained(two):
    tool = two.write("tool", "text")
    tool.chmod(0o755)
    declared = "# /// script\n# tool.compatrix.self-contained = true\n# ///\n"
    two.write("cases/a.py", f"{declared}import os\nopen('{tool}')\nassert os.access('{tool}', 1)")
    two.run("--only", "side=1.0.0")
    tool.chmod(0o644)
    assert two.run("--only", "side=1.0.0", status=1).one(case="a")["outcome"] == "fail"


def test_a_plain_run_does_not_forget_what_a_check_reads(two):
    two.write("cases/reader.py", "assert __import__('_hidden').OK")
    two.write("cases/_hidden.py", "OK = 1")
    two.run("--only", "side=1.0.0")
    two.run("--only", "side=1.0.0", "--fresh", "--no-reuse")
    two.write("cases/_hidden.py", "OK = 0")
    assert two.run("--only", "side=1.0.0", status=1).one(case="reader")["outcome"] == "fail"


def test_a_changed_variable_is_noticed(two):
    two.write("cases/mode.py", "import os\nassert os.environ['MODE'] == 'good'")
    two.write("matrix.yaml", "axes: {core: 1.0.0}\ncases: [cases/mode.py]\nenv: {MODE: '${MODE}'}")
    two.run(env={"MODE": "good"})
    assert two.run(env={"MODE": "bad"}, status=1).one(case="mode")["outcome"] == "fail"


def test_a_changed_local_project_is_noticed(two):
    two.write("cases/local.py", "import mine\nassert mine.OK")
    for value, outcome in ((1, "pass"), (0, "fail")):
        two.write_local_project("mine", f"OK = {value}")
        rows = two.run("--with", "./mine", status=1 - value).where(case="local")
        assert [(row["outcome"], row["packages"]["mine"]) for row in rows] == [(outcome, "1.0")] * 2


def test_a_failure_is_never_reused(two):
    two.write("cases/broken.py", "import core\n1 / 0")
    rows = two.run(status=1).where(case="broken")
    assert [(row["outcome"], row["reused_from"]) for row in rows] == [("fail", None)] * 2


def test_a_failure_that_only_the_shortcuts_cause_is_not_recorded(two):
    two.write("cases/fussy.py", "import os\nassert os.stat.__module__ == 'posix'")
    assert two.run("--only", "side=1.0.0").one(case="fussy")["outcome"] == "pass"


def test_an_audit_catches_what_the_trace_cannot_see(two):
    in_turn(two, status=0)
    assert "2 of 2 reused checks agree" in two.cli("run", "--audit", "9").stderr
    native = "import ctypes\nassert ctypes.CDLL(None).access((site + '/extra').encode(), 0)"
    declared = "# /// script\n# tool.compatrix.self-contained = true\n# ///\n"
    two.write("cases/native.py", declared + SITE + native)
    assert in_turn(two, status=0).one(case="native")["reused_from"]
    said = two.cli("run", "--audit", "9", status=1).stderr
    assert "native script in" in said
    assert two.stored().one(case="native", side="2.0.0")["outcome"] == "fail"
    two.cli("run", status=1)


def test_a_failure_runs_in_every_cell_and_is_confirmed_once_where_it_read_the_same(two):
    two.write("cases/same.py", "import core\nassert not core")
    two.write("cases/other.py", "import side\nassert not side")
    said = two.cli("run", "cases/same.py", "cases/other.py", "-j1", "-v", status=1).stderr
    starts = re.findall(r"run_script in \S+\s+Start\([^)]*trace=(\w+)", said)
    assert (starts.count("True"), starts.count("False")) == (4, 3)
    rows = two.stored().where(route="script")
    assert [(row["outcome"], row["reused_from"]) for row in rows] == [("fail", None)] * 4
    (spared,) = [row for row in rows if "confirmed this in" in row["log"]]
    assert (spared["case"], spared["axes"]["side"]) == ("same", "2.0.0")
