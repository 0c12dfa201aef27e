"""The flags that give cell code, from the start, what the page would otherwise ask for."""

from __future__ import annotations

import argparse
from urllib.parse import urlsplit

from tablab._cli.errors import UsageError
from tablab._server.addresses import is_private, normalize_host, parse_url
from tablab._server.folder import ALL_HIDDEN
from tablab._server.permissions import Permission


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="HOST",
        help="let cells connect to a public host: a name, *.name or *",
    )
    parser.add_argument(
        "--allow-private-host",
        action="append",
        default=[],
        metavar="HOST[:PORT]",
        help="let cells connect to a host on this computer or a private network",
    )
    parser.add_argument(
        "--allow-hidden", action="store_true", help="let cells use files such as .env and .git"
    )


def permissions(arguments: argparse.Namespace) -> list[Permission]:
    try:
        granted = [_public(text) for text in arguments.allow_host]
        granted += [_private(text) for text in arguments.allow_private_host]
    except ValueError as error:
        raise UsageError(f"cannot allow that host: {error}") from None
    return [*granted, ALL_HIDDEN] if arguments.allow_hidden else granted


def _public(text: str) -> Permission:
    if text == "*":
        return Permission("host", text)
    if text.startswith("*."):
        return Permission("host", f"*.{normalize_host(text[2:])}")
    host = parse_url(_as_url(text)).host
    if is_private(host):
        raise ValueError(f"{text} is private, so it needs --allow-private-host")
    if _has_port_or_path(text):
        raise ValueError(f"{text} is more than a host: --allow-host {host} allows all of it")
    return Permission("host", host)


def _private(text: str) -> Permission:
    target = parse_url(_as_url(text))
    if target.path != "/":
        raise ValueError(f"{text} is more than a host and a port")
    is_one_port = "://" in text or _has_port_or_path(text)
    return Permission("private-host", target.host_and_port if is_one_port else target.host)


def _as_url(text: str) -> str:
    return text if "://" in text else f"http://{text}"


def _has_port_or_path(text: str) -> bool:
    parts = urlsplit(_as_url(text))
    return parts.port is not None or parts.path not in ("", "/")
