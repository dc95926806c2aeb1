"""`naively mail serve`."""

import gc
from typing import Any

import click

from naively.cli.mail.options import cutoff_options, cutoffs_of, db_option, open_store


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=783, show_default=True, help="The TCP port.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address. The protocol has no login.")
@click.option("--socket", "path", metavar="PATH", help="Listen on a Unix socket instead.")
@click.option("--socket-mode", type=click.Choice(["600", "660", "666"]), default="660", show_default=True)
@click.option("--allow-tell", is_flag=True, help="Let clients teach the filter.")
@click.option("--user-stores", metavar="DIR", help="Keep a store for each User here, beside the shared one.")
@click.option(
    "--max-size", type=click.IntRange(1), default=50_000_000, show_default=True, help="Bytes, also once decompressed."
)
@click.option("--max-connections", type=click.IntRange(1), default=200, show_default=True)
@click.option(
    "--timeout", type=click.FloatRange(0, min_open=True), default=30.0, show_default=True, help="Seconds for a request."
)
@db_option
@cutoff_options
def serve(port: int, host: str, path: str | None, socket_mode: str, db: str | None, **given: Any) -> None:
    """Answer spamc, Exim and other clients of SpamAssassin's spamd.

    Each verdict and each lesson is logged to stderr, without any of the message's text.

    \b
    Example:
      naively mail serve --port 7830 --allow-tell
    """
    import asyncio

    from naively.mail.scoring.compiled import CompiledEngine
    from naively.mail.spamd.log import log_to_stderr
    from naively.mail.spamd.server import Limits, Server
    from naively.mail.spamd.service import Service

    with open_store(db) as store:
        cutoffs = cutoffs_of(given["ham_cutoff"], given["spam_cutoff"])
        service = Service(CompiledEngine(), store.path, given["user_stores"], given["allow_tell"], cutoffs)
    service.warm_up()
    # Connections make cycles, which a process that lives this long must collect as it goes.
    gc.freeze()
    gc.set_threshold(2000, 10, 10)
    limits = Limits(given["max_size"], given["max_connections"], given["timeout"])
    log_to_stderr()
    asyncio.run(Server(service, limits).run(host, port, path, int(socket_mode, 8)))
