"""Drives the notebook page as a user does: with keys, clicks and the files on disk."""

import json
import re
import textwrap
import time

import nbformat
from playwright.sync_api import expect

PATIENCE_MS = 120_000


def code(source, **fields):
    return nbformat.v4.new_code_cell(textwrap.dedent(source).strip("\n"), **fields)


def text(source, **fields):
    return nbformat.v4.new_markdown_cell(textwrap.dedent(source).strip("\n"), **fields)


def saved_output(data, **metadata):
    """A code cell whose stored output has the MIME bundle `data`."""
    return code("shown", outputs=[nbformat.v4.new_output("display_data", data, metadata=metadata)])


class Tab:
    def __init__(self, page, server):
        self.page = page
        self.server = server
        self.cells = page.locator("main .cell")
        self.notices = page.locator(".notices")
        self.panel = page.locator(".panel")
        self.kernel_state = page.locator(".kernel-state")
        self.errors = []
        page.on("pageerror", lambda error: self.errors.append(error.stack or error.message))

    @property
    def path(self):
        """The open notebook's file."""
        return self.server.folder / self.name

    @property
    def name(self):
        """Its path in the opened folder."""
        return self.page.evaluate("new URLSearchParams(location.search).get('notebook')")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def menu(self, opener, item):
        self.button(opener).click()
        self.page.locator(".menu .menu-label").get_by_text(item, exact=True).click()

    def command(self, label):
        self.press("Control+k")
        self.page.get_by_role("combobox", name="Command").fill(label)
        self.press("Enter")

    def clear(self):
        """Leave one empty code cell, with the cursor in it."""
        self.cells.first.focus()
        self.press("Control+a", "d", "d", "Enter")

    def start(self, source):
        """Run `source` in the empty last cell, and return that cell without waiting."""
        cell = self.cells.nth(self.cells.count() - 1)
        cell.locator(".cm-content").focus()
        self.page.keyboard.insert_text(textwrap.dedent(source).strip("\n"))
        self.press("Shift+Enter")
        return cell

    def run(self, source, state="done"):
        """Run `source` in the empty last cell, and return its outputs once it has ended."""
        cell = self.start(source)
        expect(cell).to_have_attribute("data-state", re.compile("done|failed"))
        if cell.get_attribute("data-state") != state:
            self.page.evaluate("new Promise(requestAnimationFrame)")
            raise AssertionError(f"the cell is not {state}:\n{cell.inner_text()}")
        return cell.locator(".outputs")

    def saved(self):
        """The notebook on disk after Ctrl+S, checked against the format's schema."""
        self.press("Control+s")
        expect(self.page.locator(".save-state")).to_have_text("Saved")
        stored = json.loads(self.path.read_text(encoding="utf-8"))
        ids = [cell.get("id") for cell in stored["cells"]]
        assert len(set(ids)) == len(ids)
        nbformat.validate(stored)
        return nbformat.read(self.path, as_version=4)

    def sources(self):
        return [cell.source for cell in self.saved().cells]

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while not condition():
            assert time.monotonic() < deadline, "the condition never held"
            self.page.wait_for_timeout(100)
