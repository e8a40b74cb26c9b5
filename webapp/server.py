"""Run the application in Granian, a production WSGI server for Linux, macOS and Windows."""

import gc
import os
import socket
import sys
from functools import partial
from wsgiref.types import WSGIApplication

from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels

from analysis.errors import UserError
from webapp.app import create_app
from webapp.collection.site import Site
from webapp.processes import end_with_parent
from webapp.storage.presence import announce_server
from webapp.study.file import ServerStudy
from webapp.uploads import receiving_first

AT_ONCE = 32  # requests wait for the disk and for recruiters, so there are many more than cores
MOST_CONNECTIONS = 8192


def _load(study: ServerStudy) -> WSGIApplication:
    end_with_parent()
    site = Site(study)
    if not site.has_tables():  # a process that is started again must not begin afresh where the study used to be
        sys.exit(f"The database ({site.database}) has gone. Start the server again where the study is now.")
    announce_server(site.database)
    app = create_app(site)
    app.extensions["watch"].keep_looking()
    gc.freeze()  # or each full collection walks all the libraries' objects, while workers wait
    gc.set_threshold(20_000)  # more than one arrival's trials, which are freed without a collection
    # A save gives up the interpreter at each call to the database, and should not wait 5 ms to get it back.
    sys.setswitchinterval(0.0005)
    return receiving_first(app, AT_ONCE)


def free_address(host: str, port: int) -> str:
    """Granian would share a port with another server, and each would get half of the workers."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UserError(f"{host}:{port} cannot be served ({reason}). Choose another --host or --port.") from error
    return str(address[0])


def _allow_many_connections() -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = MOST_CONNECTIONS + 1024 if hard == resource.RLIM_INFINITY else min(MOST_CONNECTIONS + 1024, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def run_server(study: ServerStudy, address: str, port: int, processes: int) -> None:
    _allow_many_connections()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the server's products are small
    server = Granian(
        "webapp.server",
        address,
        port,
        interface=Interfaces.WSGI,
        http=HTTPModes.http1,
        websockets=False,
        workers=processes,
        # Granian cannot time an upload out, and each one that stalls holds a thread. Threads start as needed.
        blocking_threads=MOST_CONNECTIONS,
        backpressure=MOST_CONNECTIONS,
        respawn_failed_workers=True,
        workers_kill_timeout=5,
        log_level=LogLevels.error,  # and no access log, which would hold addresses and workers' ids
    )
    server.serve(target_loader=partial(_load, study), wrap_loader=False)
