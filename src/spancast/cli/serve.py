"""`spancast serve`."""

import argparse
import os
import re
import socket
import sys
from pathlib import Path

from spancast.errors import InputError, missing_extra

_TOKEN_VARIABLE = "SPANCAST_TOKEN"


def run(args: argparse.Namespace) -> None:
    """Serve a fleet's folder over HTTP until stopped. Any host but loopback needs a token."""
    try:
        import uvicorn

        from spancast.fleet.survey import all_sites
        from spancast.service.app import create_app
        from spancast.service.guard import is_loopback
    except ModuleNotFoundError as fault:
        raise missing_extra("serve", fault.name or "FastAPI", "serve") from None

    root, token = Path(args.folder), _token(args.token_file)
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Name the one that spancast fleet --out wrote.")
    if token is None and not is_loopback(args.host):
        raise InputError(
            f"--host {args.host} lets other machines in, so it needs a token. "
            f"Set {_TOKEN_VARIABLE}, or pass --token-file."
        )
    with _listening(args.host, args.port) as listener:
        host = f"[{args.host}]" if ":" in args.host else args.host
        address = f"http://{host}:{listener.getsockname()[1]}"
        print(f"Serving {len(all_sites(root)):,} sites ({root}/NAME/) at {address}", flush=True)
        print(f"The fleet's page is {address}/", file=sys.stderr)
        app = create_app(root, token)
        uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none")).run([listener])


def _token(file: str | None) -> str | None:
    """The service's token, from a file or else the environment; None if neither gives one.

    It is never an argument, which other users would see in the list of processes.
    """
    token = Path(file).read_text("utf-8", "replace") if file else os.environ.get(_TOKEN_VARIABLE)
    if not file and not token:
        return None
    if not re.fullmatch(r"[!-~]+", token := (token or "").strip()):
        raise InputError(f"{file or _TOKEN_VARIABLE}: give a token of ASCII, without spaces.")
    return token


def _listening(host: str, port: int) -> socket.socket:
    """A socket that listens at this host and port, with Nagle's algorithm off."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as fault:
        raise InputError(f"--host {host} --port {port}: {fault}. Pass others.") from None
    # Connections inherit this. Without it, each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
