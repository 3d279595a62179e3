"""A channel's login reaches its server, and no lock, cache or environment."""

from urllib.parse import quote

import pytest
from leaks import basic, leak_in, leaks_under, secret

PASSWORD = secret("channel", "@/:# '\"")


@pytest.mark.parametrize("written", ["${WORD}", quote(PASSWORD, safe="")])
def test_a_channel_with_a_login_installs(forge, new_channel, project, index, tmp_path, written):
    channel = new_channel("private")
    channel.add("lib", "1.0")

    def serve(request):
        file = tmp_path / request.path.lstrip("/")
        if request.headers["Authorization"] != basic("ci", PASSWORD):
            return request.answer(401)
        return request.answer(200, file.read_bytes()) if file.is_file() else request.answer(404)

    index.fault = serve
    url = f"http://ci:{written}@{index.url.split('/')[2]}/private"
    matrix = project.write(
        "matrix.yaml",
        f"axes: {{source: conda-forge, lib: 1.0}}\nchannels: ['{url}']\ncases: [use.py]",
    )
    project.write("use.py", "import lib\nprint(lib)")
    project.variables["WORD"] = PASSWORD
    assert project.run().one(case="use")["outcome"] == "pass"
    project.cli("pick", "-o", "environment.yml")
    index.fault = lambda request: request.answer(403)
    done = project.cli("run", "--refresh", "-v", status=3)
    assert not leak_in((done.stdout + done.stderr).encode())
    assert leaks_under(tmp_path, but=[matrix]) == {}
