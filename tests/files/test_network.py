"""Who may be reached. Classification makes no connection, and all requests stay on loopback."""

import argparse
import socket

import pytest

from tablab._cli import allowances
from tablab._cli.errors import UsageError
from tablab._server import network
from tablab._server.addresses import is_private, parse_url
from tablab._server.network import Network, may_lead_to
from tablab._server.permissions import Permission, PermissionNeeded, Permissions
from tablab._server.replies import Refusal

PRIVATE = """
    127.0.0.1 127.9.9.9 0.0.0.0 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.169.254
    100.64.0.1 198.18.0.1 192.0.0.192 168.63.129.16 224.0.0.1 255.255.255.255
    127.1 2130706433 0x7f000001 0177.0.0.1 127.0.0.1. ①②⑦.0.0.1
    [::1] [::] [fe80::1] [fd00::1] [fec0::1] [ff02::1] [::ffff:10.0.0.1] [::10.0.0.1]
    [64:ff9b::a00:1] [2002:a00:1::]
    localhost LOCALHOST. a.localhost printer printer.local db.internal nas.home.arpa
"""
PUBLIC = (
    "1.1.1.1 172.32.0.1 [2606:4700::1] [::ffff:1.1.1.1] [64:ff9b::101:101] example.org 1.example"
)


@pytest.mark.parametrize("host", PRIVATE.split() + PUBLIC.split())
def test_classification(host):
    assert is_private(parse_url(f"http://{host}/").host) == (host in PRIVATE.split())


@pytest.mark.parametrize(
    ("url", "meaning"),
    [
        ("HTTPS://Example.ORG.:443", "https://example.org/"),
        ("http://good.example@bad.example/a b?é#part", "http://bad.example/a%20b?%C3%A9"),
        ("http://bücher.example:81/", "http://xn--bcher-kva.example:81/"),
        ("http://0x7f.1/", "http://127.0.0.1/"),
    ],
)
def test_a_url_has_one_meaning(url, meaning):
    assert parse_url(url).url == meaning


@pytest.mark.parametrize("url", ["file:///x", "ftp://a.b/", "http://", "http://*/", "http://a:b/"])
def test_other_urls_are_refused(url):
    with pytest.raises(ValueError):
        parse_url(url)


def granted(*flags):
    parser = argparse.ArgumentParser()
    allowances.add_arguments(parser)
    return Permissions(allowances.permissions(parser.parse_args(flags)))


@pytest.mark.parametrize(
    ("flag", "url", "is_allowed"),
    [
        ("--allow-host=Data.example", "https://data.example/x", True),
        ("--allow-host=https://data.example", "https://data.example/x", True),
        ("--allow-host=data.example", "https://data.example.org/", False),
        ("--allow-host=data.example", "https://a.data.example/", False),
        ("--allow-host=*.data.example", "https://a.b.data.example/", True),
        ("--allow-host=*.data.example", "https://baddata.example/", False),
        ("--allow-host=*", "https://any.example/", True),
        ("--allow-host=*", "http://10.0.0.1/", False),
        ("--allow-private-host=10.0.0.1:81", "http://10.0.0.1:81/", True),
        ("--allow-private-host=10.0.0.1:81", "http://10.0.0.1:82/", False),
        ("--allow-private-host=10.0.0.1", "http://10.0.0.1:82/", True),
        ("--allow-private-host=[::1]:81", "http://[::1]:81/", True),
    ],
)
def test_what_a_flag_allows(flag, url, is_allowed):
    target = parse_url(url)
    assert granted(flag).allows_host(target, is_private(target.host)) == is_allowed


@pytest.mark.parametrize("host", ["localhost", "10.0.0.1", "a.example:81", "a.example/path", "a b"])
def test_allow_host_refuses_what_it_would_misread(host):
    with pytest.raises(UsageError):
        granted(f"--allow-host={host}")


def test_a_package_source_cannot_lead_into_a_private_network():
    assert may_lead_to("https://index.example/", "https://files.example/x.whl")
    assert may_lead_to("http://10.0.0.1:81/simple/", "http://10.0.0.1:81/x.whl")
    assert not may_lead_to("https://index.example/", "http://10.0.0.1/x.whl")


@pytest.fixture
def lookups(monkeypatch):
    """The names that were looked up. Each one leads to loopback."""
    names, real = [], socket.getaddrinfo

    def look_up(host, *arguments, **options):
        names.append(host)
        return real("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(network, "_proxy_for", lambda target: None)
    monkeypatch.delenv("TABLAB_OFFLINE")
    return names


def test_an_allowed_name_that_leads_to_a_private_address_needs_its_own_permission(site, lookups):
    site.pages["/x"] = b"data"
    address = site.address.replace("127.0.0.1", "data.example")
    permissions = Permissions()
    outside = Network(permissions)
    with pytest.raises(PermissionNeeded, match=r"--allow-host data\.example"):
        outside.send("GET", f"http://{address}/x", {})
    assert lookups == [], "even a look-up would carry the name out"
    permissions.grant(Permission("host", "data.example"))
    with pytest.raises(PermissionNeeded, match=f"--allow-private-host {address}"):
        outside.send("GET", f"http://{address}/x", {})
    assert site.requests == []
    permissions.grant(Permission("private-host", address))
    lookups.clear()
    reply = outside.send("POST", f"http://{address}/x", {"Host": "other.example"}, b"sent!")
    assert b"".join(reply.chunks()) == b"data"
    assert lookups.count("data.example") == 1, "a second look-up could give another address"
    assert site.requests[0].headers["Host"] == address
    log = [(entry["outcome"], entry["sent"], entry["received"]) for entry in outside.log()]
    assert log == [("not allowed", 0, 0), ("not allowed", 0, 0), ("200", 5, 4)]


def test_offline_stops_a_request_before_any_look_up(site, lookups, monkeypatch):
    monkeypatch.setenv("TABLAB_OFFLINE", "1")
    url = site.url.replace("127.0.0.1", "data.example")
    with pytest.raises(Refusal, match="TABLAB_OFFLINE"):
        Network(granted("--allow-host=*")).send("GET", url, {})
    assert lookups == []


def test_the_users_proxy_carries_requests_to_public_hosts(site, monkeypatch):
    monkeypatch.delenv("TABLAB_OFFLINE")
    monkeypatch.setenv("http_proxy", site.url)
    monkeypatch.setenv("no_proxy", "")
    real = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        assert host == "127.0.0.1"
        return real(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    site.pages["http://data.example/x"] = b"relayed"
    reply = Network(granted("--allow-host=data.example")).send("GET", "http://data.example/x", {})
    assert b"".join(reply.chunks()) == b"relayed"
