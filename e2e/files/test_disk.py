"""The disk is the only copy that counts: nothing that matters is kept in the browser alone."""

import json

from playwright.sync_api import expect

from tablab._server import Server

FIRST_CELL = """\
#@title Load
scale = 2  #@param {type:"integer"}
import numpy as np, os
print("resumed" if os.path.exists("checkpoint.npy") else "fresh")
np.save("checkpoint.npy", scale * np.loadtxt("data.csv", delimiter=","))
np.load("checkpoint.npy").tolist()"""
FROM_COLAB = {
    "nbformat": 4,
    "nbformat_minor": 0,
    "metadata": {
        "accelerator": "GPU",
        "widgets": {"application/vnd.jupyter.widget-state+json": {"a1": {"model_name": "HBox"}}},
    },
    "cells": [
        {
            "cell_type": "code",
            "source": FIRST_CELL.splitlines(keepends=True),
            "metadata": {"id": "Xy_1", "colab": {"referenced_widgets": ["a1"]}},
            "execution_count": None,
            "outputs": [],
        }
    ],
}


def test_a_colab_notebook_reads_its_data_at_once_and_outlives_the_sites_data(open_tab, tmp_path):
    path = tmp_path / "colab.ipynb"
    path.write_text(json.dumps(FROM_COLAB, indent=2))
    (tmp_path / "data.csv").write_text("1,2")
    with Server(tmp_path) as server:
        for start in ("fresh", "resumed"):
            tab = open_tab(path=path, server=server, kernel=True)
            tab.cells.first.focus()
            tab.press("Control+Enter")  # The kernel is still starting.
            expect(tab.cells.first).to_have_attribute("data-state", "done")
            expect(tab.cells.first.locator(".outputs")).to_have_text(f"{start}\n[2.0, 4.0]")
            tab.press("Control+s")
            expect(tab.page.locator(".save-state")).to_have_text("Saved")
            clearing = {"origin": server.origin, "storageTypes": "all"}
            tools = tab.page.context.new_cdp_session(tab.page)
            tools.send("Storage.clearDataForOrigin", clearing)
            tab.page.close()
    saved = json.loads(path.read_text())
    (cell,), (original,) = saved["cells"], FROM_COLAB["cells"]
    assert (saved["metadata"], cell["metadata"]) == (FROM_COLAB["metadata"], original["metadata"])
    assert (cell["source"], cell["outputs"][0]["text"]) == (original["source"], ["resumed\n"])
