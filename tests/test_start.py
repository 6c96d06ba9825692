"""Ctrl-C while a command is still importing, and a library that is missing."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from mdat.corpora import vectors
from mdat.errors import one_line_errors

ROOT = Path(__file__).parent.parent
SCRIPTS = ["train_amazon", "train_fdu", "msuda", "train", "predict", "train_office"]
COMMANDS = [[f"{script}.py"] for script in SCRIPTS] + [["-m", "experiments.ablation"]]
COMMANDS += [["-c", "from mdat.cli import main; main()", "fdu"]]
# A shell may have started the tests with Ctrl-C ignored, which a child would inherit.
SITE = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"


def run(folder, *arguments):
    (folder / "sitecustomize.py").write_text(SITE)
    environment = os.environ | {"PYTHONPATH": str(folder)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[-1])
def test_ctrl_c_during_imports_is_one_line(command, tmp_path):
    for slow in ("argparse", "torch", "numpy"):
        (tmp_path / f"{slow}.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    done = run(tmp_path, *command)
    assert (done.returncode, done.stderr) == (130, "Interrupted.\n")


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    [
        "import predict",
        "import experiments",
        "import mdat.start\nimport mdat.errors as e; e.one_line_errors()(print)()",
    ],
)
def test_ctrl_c_is_left_alone_in_a_users_program_and_once_a_command_runs(code, tmp_path):
    check = "import signal as s; assert s.getsignal(s.SIGINT) is s.default_int_handler"
    (tmp_path / "train.py").write_text(f"import sys; sys.path[0] = ''\n{code}\n{check}")
    assert run(tmp_path, tmp_path / "train.py").returncode == 0
    assert run(tmp_path, "-c", f"{code}\n{check}").returncode == 0


def test_without_gensim_the_message_names_the_pythons_that_have_it(monkeypatch, refusal, tmp_path):
    monkeypatch.setitem(sys.modules, "gensim.models", None)
    main = one_line_errors()(lambda _: vectors._binary_entries(tmp_path))
    assert "Python 3.11 to 3.13" in refusal(main)
