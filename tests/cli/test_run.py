"""`tablab run`, as a user calls it."""

import subprocess
import sys

import nbformat
import pytest

from support.command_line import tablab, write_notebook
from tablab._cli import main, parameters

browser = pytest.mark.browser


@browser
def test_a_script_runs_as_main_in_its_folder_on_a_host_with_no_native_packages(tmp_path):
    (tmp_path / "helper.py").write_text("VALUE = 7")
    (tmp_path / "job.py").write_text(
        "import atexit, os, sys, helper, torch\n"
        "atexit.register(print, 'bye')\n"
        "log = open('log.txt', 'w'); log.write('never closed')\n"
        "if __name__ == '__main__':\n"
        "    print(sys.argv, os.path.basename(__file__), helper.VALUE, input('name? '))\n"
        "    print(torch.ones(3, device='cuda').sum().item(), file=sys.stderr)\n"
        "    sys.exit(0)\n"
        "print('unreachable')\n"
    )
    bare_host = (
        "import sys; sys.modules.update(numpy=None, nbformat=None, rpds=None, wgpu=None);"
        "from tablab._cli import main; sys.exit(main())"
    )
    arguments = ["run", tmp_path / "job.py", "--device", "gpu", "--", "--timeout", "a b"]
    done = subprocess.run(
        [sys.executable, "-c", bare_host, *arguments], input="Ada\n", capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "3.0\n")
    assert done.stdout == "name? ['job.py', '--timeout', 'a b'] job.py 7 Ada\nbye\n"
    assert (tmp_path / "log.txt").read_text() == "never closed"


@browser
def test_a_run_ends_quietly_once_nobody_reads_its_output(tmp_path):
    (script := tmp_path / "job.py").write_text("while True: print('line', flush=True)")
    command = [sys.executable, "-m", "tablab", "run", script, "--timeout", "200"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"line"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@browser
def test_a_wider_folder_lets_a_script_reach_beside_its_own(tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "data.txt").write_text("beside")
    (script := tmp_path / "code/job.py").write_text("print(open('../data.txt').read())")
    done = tablab("run", script, "--folder", tmp_path)
    assert (done.returncode, done.stdout) == (0, "beside\n")
    refused = tablab("run", script, "--folder", tmp_path / "elsewhere")
    assert refused.returncode == 2 and "does not contain" in refused.stderr


@browser
def test_a_notebook_takes_parameters_and_is_saved_up_to_its_failure(tmp_path):
    source = write_notebook(
        tmp_path / "in.ipynb",
        ("rate, name = 0.1, 'a'", "parameters"),
        "import torch\nprint(rate * 2, name); print(torch.cuda.is_available())\nrate",
        "from IPython.display import clear_output\nprint(0); clear_output(wait=True)\n"
        "box = display(1, display_id=True)\n"
        "import ipywidgets; display(bar := ipywidgets.Label('0%'))",
        ("box.update(2); bar.value = 'done'; input()", "raises-exception"),
        "1 / 0",
        "print('never')",
    )
    before, output = source.read_bytes(), tmp_path / "out.ipynb"
    options = ["--output", output, "--device", "cpu", "-p", "rate", "-2", "-p", "name", "it's"]
    done = tablab("run", source, *options)
    assert (done.returncode, done.stdout) == (1, "-4 it's\nFalse\n0\n")
    assert "ZeroDivisionError" in done.stderr and "\x1b" not in done.stderr
    saved = nbformat.read(output, 4)
    nbformat.validate(saved)
    _, injected, printed, shown, allowed, failed, skipped = saved.cells
    assert injected.metadata.tags == ["injected-parameters"]
    assert printed.outputs[0].text == "-4 it's\nFalse\n"
    assert [printed.outputs[1].data, shown.outputs[0].data] == [
        {"text/plain": "-2"},
        {"text/plain": "2"},
    ]
    assert shown.outputs[1].data["text/plain"] == "done"
    assert [allowed.outputs[0].ename, failed.outputs[0].ename] == ["EOFError", "ZeroDivisionError"]
    assert (failed.execution_count, skipped.execution_count, skipped.outputs) == (6, None, [])
    assert source.read_bytes() == before


@browser
def test_a_crashed_kernel_fails_the_run_and_earlier_outputs_are_kept(tmp_path):
    source = write_notebook(tmp_path / "a.ipynb", "print('kept')", "import os; os.abort()")
    done = tablab("run", source, "--output", source)
    assert done.returncode == 1 and "the kernel died" in done.stderr
    assert nbformat.read(source, 4).cells[0].outputs[0].text == "kept\n"


@browser
def test_timeout_ends_an_endless_script(tmp_path):
    (tmp_path / "spin.py").write_text("while True: pass")
    done = tablab("run", tmp_path / "spin.py", "--timeout", "5")
    assert (done.returncode, done.stderr) == (1, "tablab: timed out after 5 s\n")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("missing.py", "No such file"),
        ("notes.txt", "neither an .ipynb nor a .py"),
        ("broken.ipynb", "broken.ipynb cannot be opened"),
        ("plain.ipynb -p a 1", 'the tag "parameters"'),
        ("tagged.ipynb -p a;b 1", "not a Python name"),
        ("plain.ipynb --timeout 0", "positive"),
        ("plain.ipynb --output nowhere/out.ipynb", "folder does not exist"),
        ("plain.ipynb --output out.py", "must name an .ipynb"),
        ("plain.ipynb", "TABLAB_BROWSER is 'no-such-browser'"),
    ],
)
def test_a_bad_call_exits_with_2(tmp_path, monkeypatch, capsys, arguments, complaint):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TABLAB_BROWSER", "no-such-browser")
    write_notebook(tmp_path / "plain.ipynb", "1")
    write_notebook(tmp_path / "tagged.ipynb", ("a = 1", "parameters"))
    (tmp_path / "broken.ipynb").write_text('{"cells": [')
    assert main(["run", *arguments.split()]) == 2
    assert complaint in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("3", "3"),
        ("1e-3", "0.001"),
        ("True", "True"),
        ("None", "None"),
        ("inf", 'float("inf")'),
        ("[1]", "'[1]'"),
    ],
)
def test_parameter_values_are_read_as_papermill_reads_them(text, line):
    cells = [{"source": "a = 0", "metadata": {"tags": ["parameters"]}}]
    for _ in range(2):
        parameters.inject(cells, {"a": parameters.parse_value(text)})
    assert [cell["source"] for cell in cells] == ["a = 0", f"# Parameters\na = {line}"]
