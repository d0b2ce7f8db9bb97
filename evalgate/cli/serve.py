"""`evalgate serve`."""

import socket
from contextlib import suppress
from importlib.util import find_spec
from ipaddress import ip_address

import click

from evalgate.cli.options import examples
from evalgate.common.errors import UsageError
from evalgate.common.text import quote


@click.command(epilog=examples("evalgate serve", "evalgate pull && evalgate serve --port 9000"))
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 takes any free port.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on. There is no login.")
def command(port: int, host: str) -> None:
    """Serve a read-only dashboard of past runs, and its JSON API."""
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise UsageError("`serve` needs evalgate's extra `serve`; add it with `pip install starlette uvicorn`")
    from evalgate.history.web import serve

    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        address, port = listener.getsockname()[:2]
        click.echo(f"Serving http://{f'[{address}]' if ':' in address else address}:{port}/ (Ctrl+C stops it)")
        if not ip_address(address).is_loopback:
            click.echo("warning: anyone who can reach this address can read every transcript", err=True)
        serve(listener, host)


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise UsageError(
            f"cannot listen on {quote(host)}, port {port}: {error}; try another --port or --host"
        ) from None
