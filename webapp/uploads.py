"""Receive each request whole before it takes one of the application's turns, so that slow uploads hold up nobody."""

import io
from collections.abc import Iterable
from queue import SimpleQueue
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

MAX_BODY_BYTES = 2**20  # more than any route takes


def receiving_first(app: WSGIApplication, at_once: int) -> WSGIApplication:
    """Wrap an application for a server that has a thread for each request.

    Parameters
    ----------
    app : WSGI application
        It must refuse bodies of over `MAX_BODY_BYTES`, which it gets only in part.
    at_once : int
        How many requests it works on together.

    Returns
    -------
    WSGI application
    """
    turns: SimpleQueue[int] = SimpleQueue()  # a semaphore, but ten times as quick as the one in `threading`
    for turn in range(at_once):
        turns.put(turn)

    def receive_and_run(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        is_too_large = int(environ.get("CONTENT_LENGTH") or 0) > MAX_BODY_BYTES
        body = b"" if is_too_large else environ["wsgi.input"].read(MAX_BODY_BYTES + 1)
        environ["wsgi.input"] = io.BytesIO(body)
        turn = turns.get()
        try:
            reply = app(environ, start_response)
            return _in_one_piece(reply) if environ["PATH_INFO"].startswith("/api/") else reply
        finally:
            turns.put(turn)

    return receive_and_run


def _in_one_piece(reply: Iterable[bytes]) -> list[bytes]:
    """Granian sends a list at once, and streams anything else, which costs a short reply more than it saves."""
    try:
        return list(reply)
    finally:
        if hasattr(reply, "close"):
            reply.close()
