"""All of tables/, published from a wheel. Each answer is held against a plain query of the rows."""

import itertools
import json
import os
import random
import re
import subprocess
import sys
from collections import Counter, defaultdict
from types import SimpleNamespace
from urllib.parse import parse_qs, quote, urlencode

import duckdb
import pytest
from packaging.version import Version
from playwright.sync_api import expect
from support import ROOT
from uv import find_uv_bin

pytestmark = [pytest.mark.xdist_group("browser"), pytest.mark.real]

FILES = sorted((ROOT / "tables").rglob("*.parquet"))
SWEEPS = sorted(ROOT.glob("tables/downstream/*.json"))
PAIRS = [
    *(("torch", other) for other in ("sympy", "numpy", "onnxruntime", "setuptools")),
    *(("onnxruntime", other) for other in ("onnx", "numpy")),
]
IR_11 = "Unsupported model IR version: 11, max supported IR version: 10"


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("questions")
    uv = [find_uv_bin(), "--quiet"]
    subprocess.run([*uv, "build", "--wheel", "--out-dir", folder / "dist", ROOT], check=True)
    (wheel,) = folder.glob("dist/*.whl")
    install = ["pip", "install", "--python", sys.executable, "--no-deps", "--target"]
    subprocess.run([*uv, *install, folder / "lib", wheel], check=True)
    where = {"cwd": folder, "env": {**os.environ, "PYTHONPATH": str(folder / "lib")}}
    code = "import compatrix; print(compatrix.__file__)"
    assert str(folder) in subprocess.check_output([sys.executable, "-c", code], text=True, **where)
    command = [sys.executable, "-m", "compatrix", "publish", "site", *FILES]
    command += [f"--sweep={file}" for file in SWEEPS]
    subprocess.run(command, check=True, **where)
    return folder / "site"


@pytest.fixture(scope="module")
def select(browser):
    """Rows by a condition in SQL, from the latest of each check, with nothing of compatrix's."""
    db = duckdb.connect()
    db.execute(
        """CREATE TABLE rows AS
        SELECT cell, "case", options, route, made_with, axes, packages, other_packages, outcome,
            cause, metrics, if(outcome = 'fail' AND len(log) < 15000, log, '') AS log,
            len(relaxed) + len(patches) > len(tightened) AS lifted,
            concat_ws(' ', "case", options, route) AS "check"
        FROM read_parquet(?, union_by_name = true)
        QUALIFY row_number() OVER (
            PARTITION BY cell, "case", options, route, made_with ORDER BY time DESC) = 1""",
        [list(map(str, FILES))],
    )
    nested = ("made_with", "axes", "packages", "other_packages", "metrics")

    def rows_where(condition, *values):
        result = db.execute(f"FROM rows WHERE {condition}", values)
        names, rows = [column[0] for column in result.description], []
        for record in result.fetchall():
            fields = dict(zip(names, record, strict=True))
            for name in nested:
                fields[name] = json.loads(fields[name] or "{}") or {}
            rows.append(SimpleNamespace(**fields))
        return rows

    return rows_where


@pytest.fixture(scope="module")
def failures(select):
    """One row for each cause."""
    first = 'row_number() OVER (PARTITION BY cause ORDER BY cell, "check", made_with) = 1'
    return select(f"outcome = 'fail' AND log != '' QUALIFY {first} ORDER BY cause")


@pytest.fixture(params=[12, pytest.param(50, marks=pytest.mark.soak)])
def draw(request):
    """How many questions of each of the four kinds."""
    return request.param


@pytest.fixture
def ask(visit):
    page, numbers = visit(), itertools.count()

    def turn_to(name, /, **params):
        page.evaluate(
            "(url) => new Promise((done) => { onhashchange = () => done(); location.hash = url; })",
            f"{name}?{urlencode({**params, 'visit': next(numbers)})}",
        )
        page.wait_for_function("() => !document.querySelector('[aria-busy]')")
        return page

    return turn_to


def version(row, name):
    if row.made_with and name in row.made_with and name not in row.packages:
        return row.other_packages[name]
    return row.packages.get(name, "").partition("+")[0]


def ask_pair(ask, one, first, other, second):
    params = {"this": one, "this.value": first, "that": other, "that.value": second}
    return ask("overview", **params).locator(".verdict").inner_text()


def test_a_pair_is_answered_by_the_checks_that_were_made_for_it(ask, select, draw):
    made = """SELECT "check" FROM rows WHERE json_exists(axes, ?) AND json_exists(axes, ?)"""
    ran = "outcome IN ('pass', 'fail', 'mismatch', 'crash', 'timeout', 'flaky')"
    questions = defaultdict(list)
    for one, other in PAIRS:
        for row in select(
            f"""{ran} AND "case" != 'onnx_limits' AND "check" IN ({made})""", one, other
        ):
            questions[one, version(row, one), other, version(row, other)].append(row)
    every = sorted(question for question in questions if all(question))
    for question in random.Random(1).sample(every, draw):
        failed = sum(row.outcome != "pass" for row in questions[question])
        passed = len(questions[question]) - failed
        verdict = ask_pair(ask, *question)
        numbers = [int(number) for number in re.findall(r"\d+", verdict.replace("one", "1"))]
        if failed and passed:
            assert "Partly" in verdict, question
            assert numbers == [failed, failed + passed], question
        elif failed:
            assert ("No:" in verdict, numbers) == (True, [failed]), question
        elif "refuses" in verdict:
            limits = published_limits(select, question)
            assert numbers == [limits["onnx_opset"]], question
            assert limits["onnx_opset"] > limits["runtime_opset"], question
        else:
            is_forbidden = all(row.lifted for row in questions[question])
            assert ("Only against" if is_forbidden else "Yes") in verdict, question
            assert numbers[0] == passed, question


def published_limits(select, question):
    one, first, other, second = question
    for row in select("\"case\" = 'onnx_limits'"):
        if (version(row, one), version(row, other)) == (first, second):
            return row.metrics
    raise AssertionError(f"no facts on {question}")


def spelled_out(text, tried):
    """The versions in `1.16.3, 1.18.1 to 1.22.1`."""
    found = []
    for run in text.split(", "):
        ends = run.split(" to ")
        found += tried[tried.index(ends[0]) : tried.index(ends[-1]) + 1]
    return found


def test_an_operator_says_since_when_for_each_opset_and_type(ask, select, draw):
    is_item = r"""regexp_full_match("case", 'onnx_signatures::\w+/opset\d+/[\w,]+')"""
    items = [
        row.case for row in select(f'{is_item} QUALIFY row_number() OVER (PARTITION BY "case") = 1')
    ]
    for case in random.Random(2).sample(sorted(items), draw):
        outcomes = {version(row, "onnxruntime"): row.outcome for row in select('"case" = ?', case)}
        item = case.partition("::")[2]
        operator, opset, types = item.split("/")
        page = ask("operators", name=operator, **{"is.type": types.split(",")[-1]})
        lines = page.locator(".lines li").evaluate_all(
            """(all) => all.map((line) => {
                line.querySelector("button")?.click();
                const parts = [".tests b", ".tests", ".since"];
                return parts.map((part) => line.querySelector(part).textContent);
            })"""
        )
        name = f"({types.replace(',', ', ')})" if "," in types else types
        said = []
        for label, tests, sentence in lines:
            named = re.findall(r"\(.*?\)|\w+", tests.removeprefix(label))
            if label.replace(" ", "") == opset and name in named:
                said.append(sentence)
        (sentence,) = said
        tried = sorted(outcomes, key=Version)
        claimed = []
        if found := re.match(r"passes (?:since onnxruntime|on each .* from) (\S+)$", sentence):
            claimed = tried[tried.index(found[1]) :]
        elif found := re.match(r"passes on onnxruntime ([^;]+)", sentence):
            claimed = spelled_out(found[1], tried)
        assert claimed == [one for one in tried if outcomes[one] == "pass"], (item, sentence)


def as_pasted(log, generator):
    """As it reaches the clipboard: inside another error, in colour, wrapped or from pytest."""
    form = generator.randrange(5)
    if form == 1:
        return f"{log}\nDuring handling of the above exception:\nRuntimeError: the job failed\n"
    if form == 2:
        return "".join(f"\x1b[31m{line}\x1b[0m\n" for line in log.splitlines())
    if form == 3:
        return "\n".join(re.findall(r".{1,80}", log))
    if form == 4:
        return "".join(f"E   {line}\n" for line in log.splitlines())
    return log


def message_of(row):
    """Its start, without a wrapper, and without the names and paths that are a model's own."""
    text = re.sub(r"^.*(: \d+ : \w+ : |with error: |failed:|Failure: )|^\w+: ", "", row.cause)
    text = re.sub(r"^Exception during \w+: ", "", text)
    own = r"[Nn]ame.? ?'.*?'|[Nn]ode \(.*?\)|\S*/\S*/\S*|0x\w+|\[Caused by.*"
    return " ".join(re.sub(own, "", text).split())[:100]


def tracebacks(failures):
    """One row for each wording, but for its quoted names, whose log has the whole error."""
    rows = {}
    for row in failures:
        message = (row.cause or "").rpartition(": ")[2]
        if message in row.log:
            rows.setdefault(re.sub(r"'.*?'|\d+|\(.*?\)", "", row.cause)[:120], row)
    # Python says the shortest of these of any bug.
    return [rows[key] for key in sorted(rows) if len(key) > 60]


def test_a_recorded_error_is_found_in_its_traceback_with_a_move_that_passed(
    ask, select, failures, draw
):
    generator = random.Random(3)

    def linked(link):
        """The rows that a link may mean. It does not spell out a check's options in full."""
        params = {name: value for name, (value,) in parse_qs(link.partition("?")[2]).items()}
        label, route, *maker = params["check"].split(" · ")
        named = """cell = ? AND route = ? AND ("case" = ? OR starts_with(?, "case" || '['))"""
        rows = []
        for row in select(named, params["cell"].split()[0], route, label, label):
            words = [f"{name} {value}" for name, value in row.made_with.items()]
            is_made = not maker or maker[0].removeprefix("made with ") in words
            options = json.loads(row.options).values()
            if is_made and all(one in label for one in options if isinstance(one, str)):
                rows.append(row)
        (row,) = rows
        return row

    for row in generator.sample(tracebacks(failures), draw):
        page = ask("search", q=as_pasted(row.log, generator))
        cards = page.locator("#exact .finding").evaluate_all(
            """(all) => all.map((card) => [
                card.querySelector(".cause").hash,
                [...card.querySelectorAll(".moves a")].map((a) => [a.hash, a.lastChild.data]),
            ])"""
        )
        fitting = [card for card in cards if message_of(linked(card[0])) == message_of(row)]
        assert fitting, row.cause
        assert len(cards) <= 4, row.cause
        moves = [move for _, own in fitting for move in own]
        for link, text in moves:
            target = linked(link)
            assert target.outcome == "pass"
            for name, value in re.findall(r"(\w+) (\d\S+)", text):
                assert value in (version(target, name), target.other_packages.get(name)), text
        passing = select(""""check" = ? AND outcome = 'pass' """, row.check)
        if any(
            (one.axes.keys(), bool(one.made_with)) == (row.axes.keys(), bool(row.made_with))
            for one in passing
        ):
            assert moves, row.cause


def test_an_error_that_is_not_recorded_has_no_match_whatever_wraps_it(ask, failures, draw):
    generator = random.Random(4)
    logs = {row.cause: row.log for row in failures}
    causes = defaultdict(set)
    for cause, log in logs.items():
        for line in log.splitlines():
            causes[line].add(re.sub(r"'.*?'|\d+|\(.*?\)", "", cause))
    wrapped = defaultdict(list)
    for log in logs.values():
        wrapper = re.findall(
            r"(?m)^((?:torch|onnxruntime)\.\S+: (?:\[ONNX\w+\] : \d+ : \w+ : )?)", log
        )
        if wrapper:
            wrapped[wrapper[-1]].append(log)
    assert len(wrapped) > 8
    words = ["tensor", "shape", "operator", "input", "kernel", "graph", "unsupported", "export"]
    for _ in range(draw):
        wrapper = generator.choice(sorted(wrapped))
        # What several causes print alike is boilerplate. It stays, and the root cause is new.
        log = generator.choice(wrapped[wrapper]).splitlines()
        lines = [line for line in log if line.startswith(" ") or len(causes[line]) > 3]
        lines.append(f"{wrapper}the {' '.join(generator.sample(words, 4))} is not allowed here")
        page = ask("search", q=as_pasted("\n".join(lines), generator))
        assert page.locator("#exact .cause, .moves").all_text_contents() == [], lines


@pytest.mark.parametrize(
    ("error", "move"),
    [
        ("Opset 22 is under development", "onnxruntime 1.21.1"),
        ("RuntimeError: \"LayerNormKernelImpl\" not implemented for 'Half'", "torch 2.5.1"),
        (
            "Could not find an implementation for ConvInteger(10) node with name '/mine/Conv'",
            "onnxruntime 1.24.4",
        ),
        (f"ValueError: cannot serve: {IR_11!r}", "onnx 1.16.2"),
    ],
)
def test_advice_is_the_nearest_version_on_which_that_check_passes(ask, error, move):
    assert f"✓{move}" in ask("search", q=error).locator(".moves a").all_text_contents()


def test_a_finding_keeps_to_its_own_number_and_names_its_versions(ask):
    card = ask("search", q="Opset 22 is under development").locator("#exact .finding")
    assert "onnxruntime 1.16.3 to 1.20.1" in card.locator(".versions li").all_text_contents()
    top = ask("findings").locator("#errors .finding > .cause").first
    expect(top).to_contain_text("IR version: 14, max supported IR version: {9 to 13}")


TYPED = [
    ("torch 2.11", "What fails with 2.11.0"),
    ("onnxruntime 1.20", "What fails with 1.20.1"),
    ("numpy 2", "What fails with 2.0.2"),
    ("pytorch 2.5.1", "What fails with 2.5.1"),
    ("torch==2.5.1+cu124", "What fails with 2.5.1"),
    ("+cu124", "What fails with 12.4.127"),
    ("macOS", "Every version, by route"),
    ("ConvInteger int8", "ConvInteger"),
    ("onnx::Conv", "Conv"),
    ("F.avg_pool2d", "nn.functional.avg_pool2d"),
    ("nn.LayerNorm", "nn.functional.layer_norm"),
    ("aten.add.Tensor", "add"),
    ("aten::convolution", "nn.functional.conv1d"),
    ("aten.max_pool2d_with_indices.default", "nn.functional.max_pool2d"),
    ("LlamaForCausalLM", "llama (transformers)"),
    ("test_add_uint8", "Add"),
    ("torch2.5", "What fails with 2.5.1"),
    ("torch>=2.6", "What fails with 2.6.0"),
    ("torch 2.5 numpy 2", "What fails with 2.5.1"),
    ("Pad-AveragePool", "onnx_patterns"),
]


def test_search_takes_what_people_type(ask):
    for typed, link in TYPED:
        assert ask("search", q=typed).locator("main section a").first.inner_text() == link, typed
    expect(ask("search", q="torchaudio 2.6").locator("#inspected .square").first).to_be_visible()


def test_wrong_numbers_name_their_subject_and_the_argument_that_brings_them_on(ask):
    page = ask("findings")
    page.evaluate(
        "() => { for (let b; b = document.querySelector('#wrong .list > button'); ) b.click(); }"
    )
    texts = page.locator("#wrong .finding > .cause").all_text_contents()
    assert page.locator("#wrong .subject").count() == len(texts) > 100
    assert "inf" in texts[0]
    assert not [text for text in texts[: len(texts) // 2] if re.search(r"up to \S+e-", text)]
    page = ask("operators", name="nn.functional.avg_pool2d")
    expect(page.locator(".arguments").first).to_contain_text("divisor_override set")


def test_a_type_has_the_operators_with_two_type_parameters_too(ask):
    page = ask("grid", down="operator", across="route", **{"is.type": "uint8"})
    expect(page.get_by_role("rowheader", name="Gather", exact=True)).to_be_visible()
    assert page.get_by_label("type", exact=True).locator("option").count() < 40


def test_every_list_of_a_comparison_can_be_read_to_its_end(ask):
    page = ask("compare", package="onnxruntime", to="1.21", **{"from": "1.20"})
    expect(page.get_by_label("To", exact=True)).to_have_value("1.21.1")
    page.locator("#unpaired summary").click()
    expect(page.locator("#unpaired a").first).to_be_visible()
    assert page.locator("button.more").count() > 0
    page.evaluate("() => document.querySelectorAll('button.more').forEach((one) => one.click())")
    assert not re.search(r"and [\d,]+ more", page.locator("main").inner_text())


@pytest.mark.parametrize(
    "fragment",
    [
        "overview",
        f"search?q={quote(IR_11)}",
        "search?q=no+such+words",
        "operators?name=Conv",
        "compare",
        "downstream",
        "cases?name=mlp",
        "overview?at.torch=2.11.0&at.case=torch_operators",
    ],
)
def test_the_site_and_each_first_answer_are_small(visit, tab, site, fragment):
    sizes = Counter({path.name: path.stat().st_size for path in site.rglob("*")})
    assert sizes.total() < 40_000_000
    visit(fragment)
    loaded = {url.rpartition("/")[2].partition("?")[0] for url in tab[1]}
    assert 100_000 < sum(sizes[name] for name in loaded) < 1_000_000


def test_every_minor_runtime_has_served_what_each_torch_exported(ask, select):
    served = defaultdict(set)
    for row in select("json_exists(made_with, 'torch') AND outcome IN ('pass', 'fail')"):
        served[row.made_with["torch"]].add(Version(version(row, "onnxruntime")).minor)
    assert len(served) >= 7
    assert all(minors >= set(range(16, 33)) for minors in served.values())
    assert "Yes: all 4 checks passed" in ask_pair(ask, "torch", "2.11.0", "onnxruntime", "1.18.1")
