"""What is masked, what is left alone, and a URL's way to its stored form and back."""

import json
import random
import shlex
import string
from urllib.parse import quote, unquote, urlsplit

import pytest
from leaks import basic, leak_in, secret

from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.results.masking import masked
from compatrix.runner.execute.variables import result_affecting
from compatrix.system.output import HEAD_BYTES, Output
from compatrix.system.redact import one_line, storable, without_credentials
from compatrix.system.urls import expand, stored_url, usable_url

ODD = ["", "@", "/", ":", "#", "?", " ", "'", '"', "%", "\\", "é", "@/:# '\"", "+=&"]


@pytest.mark.parametrize("odd", ODD)
@pytest.mark.parametrize("host", ["pypi.example.org", "127.0.0.1:8080", "nexus:81", "[::1]:80"])
def test_a_login_that_was_never_seen_is_masked_whatever_it_holds(odd, host):
    text = f"cannot read `https://ci:{secret('a', odd)}@{host}/simple/lib/`: 401"
    assert without_credentials(text) == f"cannot read `https://****@{host}/simple/lib/`: 401"


@pytest.mark.parametrize(
    "text",
    [
        "git+https://example.org/org/repo.git@v1.2",
        "git+https://example.org:8443/org/repo@main",
        "git+ssh://git@example.org/org/repo@main",
        "https://example.org/org/_packaging/feed@Local/pypi/simple/",
        "http://example.org: refused, so write to admin@example.org",
        '["http://example.org:80","admin@example.org"]',
        "https://example.org?mail=admin@example.org",
        "file:///home/me@example.org/wheels",
        "https://ci:${TOKEN}@example.org/x.whl?token=${TOKEN}",
    ],
)
def test_a_url_without_a_secret_stays_as_it_is(text):
    assert without_credentials(text) == stored_url(text) == usable_url(text) == text


def test_any_password_reaches_its_server_and_never_the_stored_url(monkeypatch):
    chance = random.Random(1)
    for number in range(100):
        odd = "".join(chance.choices(string.punctuation.replace("%", "") + " é", k=4))
        password = secret(f"n{number}x", odd)
        monkeypatch.setenv("WORD", password)
        place = f"h{number}.example.org/simple"
        written = f"https://ci:${{WORD}}@{place}"
        assert stored_url(written) == stored_url(expand(written)) == written
        assert stored_url(f"http://ci:{password}x@{place}") == f"http://{place}"
        for url, sent in ((written, password), (f"http://{place}", f"{password}x")):
            parts = urlsplit(usable_url(url))
            assert (parts.username, unquote(parts.password)) == ("ci", sent)
            assert parts.hostname == f"h{number}.example.org"
            assert usable_url(usable_url(url)) == usable_url(url)


def test_a_login_goes_only_where_it_was_given():
    stored_url("https://ann:first@example.org/one/simple")
    stored_url("git+https://bob:second@example.org/two/repo@main")
    assert usable_url("https://example.org/one/x.whl") == "https://ann:first@example.org/one/x.whl"
    assert "//bob:second@" in usable_url("lib @ git+https://example.org/two/repo@0123abc")
    for other in ("http://example.org/one", "https://example.org:81/one", "https://example.org.uk"):
        assert usable_url(other) == other


@pytest.mark.parametrize("path", ["x.whl?token={}", "t/{}/channel"])
def test_a_token_in_an_address_is_taken_out_and_put_back(path, monkeypatch):
    url = "https://example.org/" + path.format(secret("a"))
    assert stored_url(url) == "https://example.org/" + path.format("****")
    assert usable_url(stored_url(url)) == url
    monkeypatch.setenv("WORD", secret("b"))
    written = "https://example.org/" + path.format("${WORD}")
    assert stored_url(expand(written)) == written


def test_a_variable_that_is_no_secret_is_put_back_only_in_its_url(monkeypatch):
    for name, value in {"WHO": "ci", "WORD": "1", "BUILD": "cpu"}.items():
        monkeypatch.setenv(name, value)
    written = "https://${WHO}:${WORD}@example.org/whl/${BUILD}"
    assert stored_url(expand(written) + "/lib-1+cpu.whl") == written + "/lib-1+cpu.whl"
    for text in ("precision 1 on the cpu, in ci", "https://example.org/whl/cpu2"):
        assert storable(text) == stored_url(text) == text


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("HF_TOKEN", "hf_abcdefgh", True),
        ("PGPASSWORD", "postgres", True),
        ("DB_PW", "a1b2c", True),
        ("WANDB_API_KEY", "local-key", True),
        ("SERVICE", "f3A9c0De11b7Qq2x", True),
        ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", False),
        ("USE_AUTH_TOKEN", "false", False),
        ("TOKENIZERS_PARALLELISM", "disabled", False),
        ("DEVICE", "cpu", False),
        ("CACHE_KEY", "linux-64", False),
        ("HF_TOKEN_PATH", "/run/secrets/hub", False),
        ("MODEL", "sentence-transformers/all-MiniLM-L6-v2", False),
        ("MODEL_REVISION", "c9745ed1d9f207416be6d2e6f8de32d1f16199bf", False),
    ],
)
def test_which_variables_are_credentials(name, value, is_secret):
    assert result_affecting({name: value})[name] == value
    assert storable(f"got '{value}'") == (f"got '${{{name}}}'" if is_secret else f"got '{value}'")


def test_a_password_that_is_a_word_spoils_no_name():
    result_affecting({"PGPASSWORD": "postgres"})
    fields = {"cell": "c", "axes": {}, "route": "command", "outcome": Outcome.FAIL}
    row = masked(Row(case="postgres::t[postgres]", log="postgresql, as postgres", **fields))
    assert (row.case, row.log) == ("postgres::t[postgres]", "postgresql, as ${PGPASSWORD}")


@pytest.mark.parametrize("odd", [*ODD, "\n", "  "])
def test_a_secret_is_found_however_it_is_spelled_and_wherever_it_is_cut(odd):
    value = secret("somewhat", odd)
    result_affecting({"MY_TOKEN": value})
    texts = [value, repr(value), json.dumps(value), shlex.quote(value), quote(value, safe="")]
    texts += [basic(user, value) for user in ("a", "ab", "abc")]
    for cut in range(len(value)):
        texts += [f"Error: {value[:cut]}", f"{value[cut:]} was refused"]
        texts.append(f"token = '{value[:cut]}...{value[-cut:]}'")
        texts.append(one_line("x" * (999 - cut) + f" {value}"))
        output = Output(tail_bytes=cut + 1)
        output.add(b"x" * (HEAD_BYTES - cut) + value.encode() * 5)
        texts.append(output.text()[HEAD_BYTES - 100 :])
    for text in texts:
        clean = storable(text)
        assert not leak_in(clean.encode()), text
        assert storable(clean) == clean


def test_items_that_differ_only_in_a_login_stay_apart():
    rows = []
    for word in ("first", "second"):
        case = f"unit::test_url[http://me:{word}@example.org]"
        rows.append(masked(Row(cell="c", axes={}, route="r", outcome=Outcome.PASS, case=case)))
        assert word not in rows[-1].case
        assert masked(rows[-1]) is rows[-1]
    assert rows[0].key != rows[1].key


def test_a_local_folder_named_t_holds_no_token():
    url = "file:///home/me/t/my-long-project/wheels/a-1.0-py3-none-any.whl"
    assert stored_url(url) == url
    assert without_credentials("my-long-project") == "my-long-project"
