"""Tells the public internet from this machine and its networks. Nothing here makes a connection."""

from __future__ import annotations

import ipaddress
import re
import socket
from typing import NamedTuple
from urllib.parse import quote, urlsplit

_DEFAULT_PORTS = {"http": 80, "https": 443}
_HOST_NAME = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_LOCAL_ENDINGS = (".localhost", ".local", ".internal", ".lan", ".home.arpa")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_GLOBAL_IPV6 = ipaddress.ip_network("2000::/3")
# Older Pythons call parts of the first global. The second is a cloud's own host service.
_ALSO_PRIVATE = (ipaddress.ip_network("192.0.0.0/24"), ipaddress.ip_network("168.63.129.16/32"))

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


class Target(NamedTuple):
    """A URL, read once, so that what is checked is what is asked for."""

    scheme: str
    host: str
    port: int
    path: str

    @property
    def host_and_port(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        authority = self.host_and_port.removesuffix(f":{_DEFAULT_PORTS[self.scheme]}")
        return f"{self.scheme}://{authority}{self.path}"


def parse_url(url: str) -> Target:
    """Raises ValueError for anything but a plain http or https URL."""
    parts = urlsplit(url)
    if parts.scheme not in _DEFAULT_PORTS or not parts.hostname:
        raise ValueError("it is not an http or https URL")
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    port = _DEFAULT_PORTS[parts.scheme] if parts.port is None else parts.port
    escaped = quote(path, safe="!#$%&'()*+,/:;=?@[]~")
    return Target(parts.scheme, normalize_host(parts.hostname), port, escaped)


def normalize_host(host: str) -> str:
    """One spelling for each host, so that a prompt shows what will be reached."""
    if address := _literal(host):
        return str(address)
    name = host.encode("idna").decode().lower().removesuffix(".")
    if not _HOST_NAME.fullmatch(name):
        raise ValueError(f"{host!r} is not a host name")
    return str(_literal(name) or name)


def is_private(host: str) -> bool:
    """Whether an address, or a name by its form alone, is off the public internet."""
    address = _literal(host)
    if address is None:
        return "." not in host or host.endswith(_LOCAL_ENDINGS)
    if isinstance(address, ipaddress.IPv6Address):
        if address in _NAT64:
            return is_private(str(ipaddress.IPv4Address(int(address) & 0xFFFFFFFF)))
        if inner := address.ipv4_mapped or address.sixtofour:
            return is_private(str(inner))
        if address not in _GLOBAL_IPV6:
            return True
    is_listed = any(address in network for network in _ALSO_PRIVATE)
    return is_listed or address.is_multicast or not address.is_global


def _literal(host: str) -> Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        pass
    try:  # Resolvers also take short, octal, hexadecimal and one-number forms.
        is_plain = re.fullmatch(r"[0-9a-fA-FxX.]+", host)
        return ipaddress.IPv4Address(socket.inet_aton(host)) if is_plain else None
    except OSError:
        return None
