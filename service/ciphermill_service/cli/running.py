"""`ciphermill serve` and `ciphermill worker`."""

from typing import Annotated, TypeAlias

from ciphermill._cli.options import flag
from ciphermill_service.cli.common import DataDir, LedgerUrl, QueueUrl, StoreUrl, run

_Threads: TypeAlias = Annotated[
    int | None, flag("threads", "Threads of arithmetic.", show_default="every core")
]
_Backends: TypeAlias = Annotated[
    str | None, flag("backends", "Offer only these, as in native,gmpy2.", show_default="all")
]


def serve(
    host: Annotated[str, flag("host", "Any but loopback needs an API key.")] = "127.0.0.1",
    port: Annotated[int, flag("port", "0 takes a free one.")] = 8000,
    data_dir: DataDir = None,
    threads: _Threads = None,
    backends: _Backends = None,
    ledger_url: LedgerUrl = None,
    queue_url: QueueUrl = None,
    store_url: StoreUrl = None,
) -> None:
    """Run the service. Without --queue-url it has its own worker and needs no other program."""
    from ciphermill_service import server

    run(
        server.serve,
        host=host,
        port=port,
        data_dir=data_dir,
        threads=threads,
        backends=backends,
        ledger_url=ledger_url,
        queue_url=queue_url,
        store_url=store_url,
    )


def worker(
    data_dir: DataDir = None,
    threads: _Threads = None,
    backends: _Backends = None,
    ledger_url: LedgerUrl = None,
    queue_url: QueueUrl = None,
    store_url: StoreUrl = None,
) -> None:
    """Run jobs for a service that has a --queue-url. SIGTERM lets those in hand finish."""
    from ciphermill_service import server

    run(
        server.work,
        data_dir=data_dir,
        threads=threads,
        backends=backends,
        ledger_url=ledger_url,
        queue_url=queue_url,
        store_url=store_url,
    )
