"""Tables in the file preview, and controls that have only an icon."""

from playwright.sync_api import expect

from support.page import code, saved_output

TABLES = {
    "EXCEL.CSV": "\ufeffname,size\r\nAda,1.5\r\n\r\n \r\n",
    "german.csv": "name;size\nAda;1,5\n",
    "hinted.csv": "sep=;\nname;size\nAda;1,5\n",
    "tabs.csv": "name\tsize\nAda\t1.5",
}


def test_a_table_is_previewed_whatever_its_separator(open_tab):
    tab = open_tab([code("1")])
    for name, content in TABLES.items():
        tab.path.with_name(name).write_bytes(content.encode())
    tab.button("Files").click()
    for name in TABLES:
        tab.button(name).click()
        expect(tab.page.locator("dialog th")).to_have_text(["name", "size"])
        expect(tab.page.locator("dialog td")).to_have_count(2)
        tab.press("Escape")


def test_every_button_shows_or_tells_what_it_does(open_tab):
    player = '<button title="Play"><i class="fa fa-play"></i></button><script></script>'
    tab = open_tab([saved_output({"text/html": player})])
    tab.page.set_viewport_size({"width": 600, "height": 600})
    assert tab.page.locator(":is(.top-bar, .rail) button:has(svg):not([title])").count() == 0
    expect(tab.cells.locator(".fa-play")).to_be_visible()
    tab.button("Run it in a sandbox").click()
    expect(tab.page.frame_locator("iframe").locator(".fa-play")).to_be_visible()
