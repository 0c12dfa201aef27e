"""A notebook's address works in the browser that has opened the link, and in no other."""

from playwright.sync_api import expect

from support.visitor import NO_KERNEL, Visitor
from tablab._server import Server


def paste(visitor, address):
    tab = visitor.adopt(visitor.context.new_page())
    tab.page.add_init_script(NO_KERNEL)
    tab.page.goto(address)
    return tab


def test_an_address_opens_in_a_new_tab_of_the_same_browser_alone(browser, folder):
    with Visitor(browser, None) as visitor, Visitor(browser, None) as stranger:
        with Server(folder) as server:
            visitor.url = server.url
            first = visitor.open("notes.ipynb")
            address = first.page.url
            assert server.tokens.page not in address
            expect(paste(stranger, address).notices).to_contain_text("token is missing or wrong")
            expect(paste(visitor, f"{address}#token=wrong").notices).to_contain_text("wrong")
            paste(visitor, address).shows("one", "two")
            lasting = str(visitor.context.storage_state())
            assert server.tokens.secret not in lasting
            assert visitor.context.cookies() == []

        with Server(folder, server.port, secret=server.tokens.secret):
            first.append(" more")
            first.save()
            paste(visitor, address).shows("one more", "two")
