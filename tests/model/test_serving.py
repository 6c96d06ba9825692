"""Serving a model: what it imports, what it says, and the manual's example over HTTP."""

import http.client
import json
import re
import socket
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import pytest

import mdat

ROOT = Path(__file__).parents[2]
LINEAR = ROOT / "tests/released/format-3/linear"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import mdat", "numpy mdat.linear"),
        (
            "import mdat; m = mdat.load(F); m.predict(['a']); m.explain('a'); m.save(F)",
            "",
        ),
        ("import mdat; mdat.load('tests/model-v1').predict(['a'])", ""),
        ("import predict; predict.main([F, '--explain'])", "filelock jinja2"),
    ],
)
def test_serving_imports_nothing_heavy(tmp_path, code, unwanted):
    mdat.load(LINEAR).save(tmp_path)
    code = f"import json, sys; F = {str(tmp_path)!r}; {code}; print(json.dumps([*sys.modules]))"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, input=b"a\n", capture_output=True)
    heavy = f"torch sklearn scipy pandas polars pooch joblib threadpoolctl {unwanted}".split()
    assert not set(heavy) & set(json.loads(done.stdout.splitlines()[-1]))


def test_a_domain_with_no_labels_is_warned_of_once_and_nothing_is_printed(capsys):
    model = mdat.load(LINEAR)
    with warnings.catch_warnings(record=True, action="always") as said:
        for domain in ("toys", "boats", "Toys", "boats ", "cars", None):
            model.predict(["it is great"], domain)
    assert len(said) == 2 and {each.filename for each in said} == {__file__}
    assert "no labels of 'toys'" in str(said[0].message) and "'boats'" in str(said[1].message)
    assert capsys.readouterr() == ("", "")


@pytest.mark.slow
def test_the_manuals_server_answers_on_the_loopback_address(tmp_path, monkeypatch):
    pytest.importorskip("fastapi")
    uvicorn = pytest.importorskip("uvicorn")
    manual, example = (ROOT / "docs/python.md").read_text(), {}
    mdat.load(LINEAR).save(tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(from fastapi.*?)```", manual, re.S)[1], example)
    server = uvicorn.Server(uvicorn.Config(example["app"], log_level="error"))

    def post(body):
        connection = http.client.HTTPConnection(*listener.getsockname(), timeout=60)
        connection.request(
            "POST", "/predict", json.dumps(body), {"Content-Type": "application/json"}
        )
        answer = connection.getresponse()
        return answer.status, json.load(answer)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            for domain, label in (("phones", "good"), ("batteries", "bad")):
                status, (row,) = post({"texts": ["it runs fast"], "domain": domain})
                assert status == 200 and row[label] > 0.9
            assert post({"texts": []}) == (200, []) and post({"texts": "one"})[0] == 422
        finally:
            server.should_exit = True
            thread.join()
