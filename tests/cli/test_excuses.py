"""What is the machine's fault is an error, and nothing else is."""

import json
import resource
import signal
import time

DOWNLOAD = "import urllib.request\nurllib.request.urlopen({url!r}, timeout=1).read()"


def test_a_download_that_fails_in_a_case_is_an_error_and_is_tried_again(project, index):
    faults = {
        "busy": lambda handler: handler.answer(503),
        "limited": lambda handler: handler.answer(429),
        "cut": lambda handler: handler.answer(200, b"x", length=100),
        "closed": lambda handler: True,
        "silent": lambda handler: time.sleep(2) or True,
    }
    for name in faults:
        project.write(f"cases/{name}.py", DOWNLOAD.format(url=f"{index.url}/{name}"))
    index.fault = lambda handler: faults[handler.path.rpartition("/")[2]](handler)
    assert len(project.run("cases", status=3).where(outcome="error")) == len(faults)
    index.fault = lambda handler: handler.answer(200, b"weights")
    project.run("cases")


def test_a_fault_that_the_case_got_over_does_not_hide_its_failure(project):
    project.write("case.py", "print('Network is unreachable; going on')\nassert 1 == 2")
    assert project.run("case.py", status=1).one(case="case")["outcome"] == "fail"


def test_the_limits_of_the_shell_are_no_finding(project):
    project.write("cases/memory.py", "bytearray(2**36)")
    project.write("cases/wrong.py", "assert 1 == 2")

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2**35, 2**35))

    with project.start("run", "cases", "--json", preexec_fn=limit) as run:
        rows = {row["case"]: row for row in json.loads(run.communicate()[0])}
    assert (rows["memory"]["outcome"], rows["wrong"]["outcome"]) == ("error", "fail")
    assert "ulimit -v" in rows["memory"]["cause"]


def test_time_for_which_compatrix_is_suspended_does_not_count(project, tmp_path):
    started = tmp_path / "started"
    header = "# /// script\n# tool.compatrix.timeout = 4\n# ///\n"
    flood = "time.sleep(0.5)\nprint('x' * 2**21)"
    project.write("case.py", f"{header}import time\nopen('{started}', 'w').close()\n{flood}")
    with project.start("run", "case.py") as run:
        while not started.exists() and run.poll() is None:
            time.sleep(0.01)
        run.send_signal(signal.SIGSTOP)
        time.sleep(5)
        run.send_signal(signal.SIGCONT)
        run.communicate()
    assert project.stored().one(case="case")["outcome"] == "pass"
