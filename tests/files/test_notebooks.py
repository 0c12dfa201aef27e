"""Notebook files as people have them. Expected values come from nbformat."""

import copy
import json

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.saving import saved_over
from support.shared import shared_path
from tablab import _notebooks
from tablab._notebooks import NotebookError, model, parse, pieces, serialize, text
from tablab._server.replies import to_json

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@pytest.fixture(params=[3, pieces.PIECE_LENGTH], ids=["cut_up", "whole"])
def piece_length(request, monkeypatch):
    """Small pieces end inside characters, line ends and escapes, as those of a large file do."""
    for module in (pieces, text):
        monkeypatch.setattr(module, "PIECE_LENGTH", request.param)


def through_the_page(notebook):
    """What JavaScript makes of it: one number type, and no NaN."""

    def number(digits):
        value = float(digits)
        return int(value) if value.is_integer() and abs(value) < 1e21 else value

    return json.loads(to_json(notebook), parse_int=number, parse_float=number)


def resave(content, edit=lambda notebook: None):
    notebook = through_the_page(parse(content, "a.ipynb").notebook)
    edit(notebook)
    return saved_over(content, notebook, "a.ipynb")


def stored(*cells, minor=5, **fields):
    whole = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": minor, **fields}
    return json.dumps(whole, indent=1, sort_keys=True).encode()


def prose(source="text", **fields):
    return {"cell_type": "markdown", "metadata": {}, "source": source, **fields}


def rewrite_first_cell(notebook):
    notebook["cells"][0]["source"] = "edited"


READABLE = """
    invalid_cell_id many_tracebacks no_min_version test2 test3 test3_no_min_version test4 test4.5
    test4jupyter_metadata test4jupyter_metadata_timings test4plus v4_5_invalid_metadata
    v4_5_no_cell_id invalid
"""


@pytest.mark.parametrize("name", READABLE.split())
def test_a_public_sample_opens_and_saves_without_changing_a_byte(name):
    content = shared_path(f"data/nbformat/{name}.ipynb").read_bytes()
    assert resave(content) == content


@pytest.mark.parametrize("name", ["test2", "test3", "test4", "test4.5", "many_tracebacks"])
def test_an_edited_sample_is_valid_and_otherwise_what_nbformat_reads(name):
    path = shared_path(f"data/nbformat/{name}.ipynb")
    expected = nbformat.read(path, 4)
    expected.cells[0].source = "edited"
    saved = nbformat.reads(resave(path.read_bytes(), rewrite_first_cell).decode(), 4)
    nbformat.validate(saved)
    for cell in (*expected.cells, *saved.cells):
        cell.pop("id", None)
    assert saved.cells == expected.cells


texts = st.text(
    st.characters(exclude_categories=["Cs"]) | st.sampled_from("\n\r\u2028"), max_size=12
)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
metadata = st.fixed_dictionaries({}, optional={"other": values})
bundles = st.fixed_dictionaries(
    {},
    optional={
        "text/plain": texts,
        "image/svg+xml": texts,
        "image/png": texts,
        "application/json": values,
    },
)
outputs = st.builds(nbformat.v4.new_output, st.just("stream"), text=texts) | st.builds(
    nbformat.v4.new_output, st.just("display_data"), bundles, metadata=metadata
)
cells = st.one_of(
    st.builds(
        nbformat.v4.new_code_cell, texts, outputs=st.lists(outputs, max_size=2), metadata=metadata
    ),
    st.builds(
        nbformat.v4.new_markdown_cell, texts, attachments=st.fixed_dictionaries({"a": bundles})
    ),
    st.builds(nbformat.v4.new_raw_cell, texts),
)


@st.composite
def notebooks(draw):
    notebook = nbformat.v4.new_notebook(metadata=draw(metadata))
    notebook.cells = draw(st.lists(cells, min_size=1, max_size=4))
    notebook.nbformat_minor = draw(st.sampled_from([1, 4, 5]))
    for number, cell in enumerate(notebook.cells):
        cell.id = f"id{number}"
        if notebook.nbformat_minor < 5:
            del cell["id"]
    return notebook


def as_jupyter_writes(notebook):
    return (nbformat.v4.writes(notebook) + "\n").encode()


@seeded
@given(notebooks())
def test_a_generated_notebook_is_written_as_jupyter_writes_it(notebook):
    content = as_jupyter_writes(notebook)
    assert resave(content) == content
    assert serialize(parse(content, "a.ipynb").notebook, "a.ipynb") == content


@seeded
@given(notebooks(), texts, st.data())
def test_an_edited_notebook_is_what_jupyter_would_write_after_that_edit(notebook, source, data):
    index = data.draw(st.integers(0, len(notebook.cells) - 1))

    def edit(target):
        target["cells"][index]["source"] = source
        target["cells"].reverse()

    expected = copy.deepcopy(notebook)
    edit(expected)
    assert resave(as_jupyter_writes(notebook), edit) == as_jupyter_writes(expected)


def outcome(read, source):
    try:
        return repr(read(source))
    except ValueError:
        return "refused"


@seeded
@given(values, st.sampled_from([None, 0, 2]), st.integers(1, 9), st.data())
def test_json_in_pieces_is_read_and_refused_as_the_json_module_does(value, indent, length, data):
    whole = json.dumps(value, indent=indent)
    gap = data.draw(st.integers(0, len(whole)))
    for source in (whole, whole[:gap], whole[:gap] + whole[gap + 1 :], whole + ","):
        parts = [source[start : start + length] for start in range(0, len(source), length)]
        assert outcome(pieces.load, parts) == outcome(json.loads, source)


@pytest.mark.parametrize("source", ["[1.5e+10,-Infinity,12]", '{"a":1,}', "{1:2}", "[1 2]", "[,]"])
def test_json_may_be_cut_anywhere(source):
    for cut in range(len(source)):
        assert outcome(pieces.load, [source[:cut], source[cut:]]) == outcome(json.loads, source)


def test_a_notebook_with_no_cells_is_written_as_jupyter_writes_it():
    empty = nbformat.v4.new_notebook()
    assert serialize(empty, "a.ipynb") == as_jupyter_writes(empty)


def test_a_bad_byte_is_placed_by_its_line_in_the_whole_file(piece_length):
    with pytest.raises(NotebookError, match=r"line 3 is not UTF-8 text \(byte 0xe9\)"):
        parse(b'\xef\xbb\xbf{\n"\xc3\xa9":\n"\xe9"\n}', "a.ipynb")


COLAB = {
    "nbformat": 4,
    "nbformat_minor": 0,
    "metadata": {
        "colab": {"provenance": []},
        "widgets": {"application/x+json": {"2": 1.0, "1": 2}},
    },
    "cells": [
        {
            "cell_type": "code",
            "source": ["before"],
            "metadata": {"id": "Ab_1", "outputId": 2**63 + 1},
            "execution_count": 1,
            "outputs": [{"output_type": "stream", "name": "stdout", "text": "é\nnot split"}],
        },
        {"cell_type": "hologram", "depth": [1.0, float("nan")], "metadata": {}},
    ],
    "unknown": {"kept": True},
}


@pytest.mark.parametrize(
    "write",
    [
        lambda value: json.dumps(value, indent=2, ensure_ascii=False).encode(),
        lambda value: json.dumps(value, separators=(",", ":")).encode(),
        lambda value: json.dumps(value).encode(),
        lambda value: json.dumps(value, indent="\t").replace("\n", "\r\n").encode("utf-8-sig"),
        lambda value: (json.dumps(value, indent=1) + "\n").encode("utf-16"),
    ],
    ids=["colab", "kaggle", "python", "windows", "powershell"],
)
def test_an_edit_changes_only_what_was_edited(write, piece_length):
    expected = copy.deepcopy(COLAB)
    expected["cells"][0]["source"] = ["edited"]
    saved = resave(write(COLAB), rewrite_first_cell)
    assert saved == write(expected)


def test_valid_ids_stay_and_bad_ones_become_unique():
    given_ids = ["same", "same", "x" * 65, "", 7, "a b", "cell-1", None]
    content = stored(*(prose(str(n), id=given) for n, given in enumerate(given_ids)))
    saved = json.loads(resave(content, rewrite_first_cell))
    ids = [cell["id"] for cell in saved["cells"]]
    assert (ids[0], ids[6], len(set(ids))) == ("same", "cell-1", len(ids))
    nbformat.validate(copy.deepcopy(saved))


@pytest.mark.parametrize(("minor", "has_ids"), [(0, False), (4, False), (5, True), (99, True)])
def test_ids_are_written_from_minor_version_5(minor, has_ids):
    saved = json.loads(resave(stored(prose(), prose(), minor=minor), rewrite_first_cell))
    assert saved["nbformat_minor"] == minor
    assert ["id" in cell for cell in saved["cells"]] == [has_ids] * 2


@pytest.mark.parametrize(("major", "minor"), [(4.0, 5.0), ("4", "5")])
def test_version_numbers_may_be_spelt_loosely(major, minor):
    content = stored(prose(id="a"), nbformat=major, minor=minor)
    assert parse(content, "a.ipynb").notebook["nbformat_minor"] == 5
    assert resave(content) == content


def test_half_a_surrogate_pair_survives():
    saved = resave(stored(prose(), prose("\ud83d")), rewrite_first_cell)
    assert parse(saved, "a.ipynb").notebook["cells"][1]["source"] == "\ud83d"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (stored(prose())[:60], "it is cut short"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b"version https://git-lfs.example/spec/v1\n", "Git LFS"),
        (b'{\n<<<<<<< HEAD\n"a": 1\n=======', "merge conflict at line 2"),
        (b'{"cells": [],\n"a": oops}', "not valid JSON: Expecting value at line 2"),
        (b'{\n"a": "caf\xe9"}', "line 2 is not UTF-8"),
        (b"```json\n{}\n```", "Markdown fence"),
        (b'{"cells": [],\n}', "comma"),
        (b"// note\n{}", "line 1, column 1 ('// note')"),
        (b'{"nbformat": 4.5, "cells": []}', "4.5, which is not a whole number"),
        (b"\0" * 50, "NUL bytes"),
        (b"[]", "not a JSON object"),
        (b"{}", "neither"),
        (b'{"nbformat": 5, "cells": []}', "nbformat is 5"),
        (b'{"nbformat": 3}', '"worksheets"'),
        (b'{"nbformat": 3, "worksheets": [{}]}', "not valid nbformat 3"),
        (stored(prose(), {}), 'cell 2 has no "cell_type"'),
        (stored(prose(5)), '"source" of cell 1 is not text'),
        (stored(metadata=[]), '"metadata" of the notebook'),
        (b'{"cells": [], "a": ' + b"[" * 300 + b"]" * 300 + b"}", "limit of 200 levels"),
        (b"[" * 200_000, "limit of 200 levels"),
        (stored(*[{}] * 100_001), "the limit is 100,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_named_with_its_cause(content, cause):
    with pytest.raises(NotebookError, match=r"^a\.ipynb cannot be opened: ") as raised:
        parse(content, "a.ipynb")
    assert cause in str(raised.value)


def test_the_deepest_allowed_nesting_can_be_edited_and_saved():
    deep = json.loads('{"a": ' * (model.MAX_DEPTH - 2) + "1" + "}" * (model.MAX_DEPTH - 2))
    saved = resave(stored(prose(), metadata={"deep": deep}), rewrite_first_cell)
    assert json.loads(saved)["metadata"]["deep"] == deep


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.ipynb").open("wb") as file:
        file.truncate(401 << 20)
    with pytest.raises(NotebookError, match="it is 401 MiB, and the limit is 400 MiB"):
        _notebooks.read(tmp_path / "big.ipynb")
