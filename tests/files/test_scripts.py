"""Percent-format scripts, and export to them."""

import subprocess
import sys

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.saving import saved_over
from tablab._cli import main
from tablab._notebooks import NotebookError, new_notebook, parse, serialize

SCRIPT = '''\
# ---
# jupyter:
#   jupytext: {formats: "py:percent"}
# ---

# %% [markdown]
# # Title
#
# Words.

#%% Settings tags=["parameters"]
rate = 0.1
# enough?


# %%
# %matplotlib inline
text = """
# %% not a cell
"""

# %% [md]
"""
Quoted.
"""
'''


def cells_of(content):
    return [(c["cell_type"], c["source"]) for c in parse(content, "a.py").notebook["cells"]]


def test_a_script_is_read_as_cells():
    assert cells_of(SCRIPT.encode()) == [
        ("markdown", "# Title\n\nWords."),
        ("code", "rate = 0.1\n# enough?"),
        ("code", '%matplotlib inline\ntext = """\n# %% not a cell\n"""'),
        ("markdown", "Quoted."),
    ]
    assert parse(SCRIPT.encode(), "a.py").notebook["cells"][1]["metadata"]["tags"] == ["parameters"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_edit_changes_only_its_own_cell(newline):
    content = SCRIPT.replace("\n", newline).encode("utf-8-sig")
    notebook = parse(content, "a.py").notebook
    notebook["cells"][1].update(execution_count=1, outputs=[{"output_type": "stream"}])
    assert saved_over(content, notebook, "a.py") == content
    notebook["cells"][1]["source"] = "rate = 0.2\n# enough?"
    assert saved_over(content, notebook, "a.py") == content.replace(b"0.1", b"0.2")


def test_spaces_after_the_headers_lines_do_not_make_it_a_cell():
    assert cells_of(b"# --- \n# jupyter: \n# --- \n \n# %%\na\n") == [("code", "a")]


def test_an_edit_leaves_empty_cells_as_they_are():
    content = b"# %%\n# %%\na = 1\n\n# %%\n"
    notebook = parse(content, "a.py").notebook
    notebook["cells"][1]["source"] = "a = 2"
    assert saved_over(content, notebook, "a.py") == content.replace(b"1", b"2")


def test_a_plain_script_is_one_cell_and_stays_plain():
    content = "#!/usr/bin/env python\n# coding: latin-1\n# !rm x\nname = 'é'\n".encode("latin-1")
    notebook = parse(content, "a.py").notebook
    assert notebook["cells"][0]["source"] == content.decode("latin-1").strip()
    notebook["cells"][0]["source"] += " * 2"
    assert saved_over(content, notebook, "a.py") == content.replace(b"'\n", b"' * 2\n")
    notebook["cells"][0]["source"] += " # 数"
    with pytest.raises(NotebookError, match="has no '数'"):
        saved_over(content, notebook, "a.py")


LINES = [
    "x = 1",
    "",
    "# a comment",
    "#",
    "%time x",
    "!ls -l",
    "files = !ls",
    "x?",
    "!{x}",
    "# !{x} \\",
    "display(x)",
    "await x",
    "# why?",
    "!echo it's (",
    "!ls \\\n  -l",
    "# %time x",
    "# # !ls",
    "# %%",
    "#%% title",
    "# # %%",
    "# %%time",
    "if x:\n    !ls",
    'y = """\n# %%\n!ls\n# !ls\n"""',
    "z = (7\n%x)",
    "é = '数 # \"'",
]
sources = st.lists(st.sampled_from(LINES), max_size=5).map(lambda lines: "\n".join(lines).rstrip())
words = st.text("%#\\ a\n\"'", max_size=12).map(lambda text: text.rstrip("\n"))


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(
    st.lists(
        st.tuples(st.just("code"), sources | sources.map(lambda s: f"%%time\n{s}".rstrip()))
        | st.tuples(st.sampled_from(["markdown", "raw"]), words),
        min_size=1,
        max_size=4,
    )
)
def test_generated_cells_survive_a_script_that_is_valid_python(cells):
    notebook = new_notebook([{"cell_type": kind, "source": source} for kind, source in cells])
    content = serialize(notebook, "a.py")
    assert cells_of(content) == cells
    compile(content, "a.py", "exec")


def test_an_exported_script_runs_in_plain_python(tmp_path, capsys):
    cells = [
        nbformat.v4.new_markdown_cell("# Sum\nOf two."),
        nbformat.v4.new_code_cell("%pip install nothing\nfor n in [1]:\n    !ls\ntotal = 40"),
        nbformat.v4.new_code_cell("%%time\ntotal += 2"),
        nbformat.v4.new_code_cell("%%writefile notes.txt\nnot Python"),
        nbformat.v4.new_code_cell("%time print(total)"),
    ]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "a.ipynb")
    assert main(["export", "py", str(tmp_path / "a.ipynb")]) == 0
    assert subprocess.check_output([sys.executable, tmp_path / "a.py"], text=True) == "42\n"
    assert main(["export", "ipynb", str(tmp_path / "a.py")]) == 2
    assert "a.ipynb exists" in capsys.readouterr().err
    main(["export", "ipynb", str(tmp_path / "a.py"), "--output", str(tmp_path / "b.ipynb")])
    sources = [cell.source for cell in nbformat.read(tmp_path / "b.ipynb", 4).cells]
    assert sources == [cell.source for cell in cells]


def test_display_await_and_any_shell_line_survive_an_export(tmp_path):
    sources = [
        "from __future__ import annotations\nimport asyncio\ntotal = 1\ndisplay(total)",
        "cmd = 'echo a'\n!{cmd}\n!$cmd {total + 1:.1f}\n# !!! only a comment",
        "def twice(n):\n    a, b = !echo {n} && echo $n\n    return a + b\nprint(twice(7))",
        "!{cmd} pip install x\n!echo plain",
        "async def two(): return 2\ntask = asyncio.ensure_future(two())\nawait asyncio.sleep(0)",
        '%%time\ntotal += await task\nsize: int = len("""\n a""")\n\nif total:\n    !{cmd}',
        "async with asyncio.timeout(9):\n    display(total + size)",
    ]
    content = serialize(new_notebook([{"cell_type": "code", "source": s} for s in sources]), "a.py")
    assert cells_of(content) == [("code", source) for source in sources]
    (tmp_path / "a.py").write_bytes(content)
    for flags in ([], ["-S"]):
        printed = subprocess.check_output([sys.executable, *flags, tmp_path / "a.py"], text=True)
        assert printed.split() == ["1", "a", "a", "2.0", "77", "a", "6"]
