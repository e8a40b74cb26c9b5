"""Prolific's REST interface. Only calls that are safe to repeat are ever repeated."""

import os
import time
from collections.abc import Iterator
from itertools import count
from typing import Any, Self

import httpx

from analysis.errors import UserError
from webapp.recruiters.prolific import api_origin

PAGE_SIZE = 100
RETRY_SECONDS = (0.5, 1, 2, 4, 8)
LONGEST_WAIT_SECONDS = 30


class Refused(UserError):
    """Prolific did not carry out the request."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class NoAnswer(UserError):
    """Prolific may or may not have carried out the request."""


def has_token() -> bool:
    return bool(os.environ.get("PROLIFIC_API_TOKEN"))


class ProlificApi:
    def __init__(self, patient: bool = True) -> None:
        """An impatient client neither retries nor waits long, for use while a worker is waiting."""
        if not has_token():
            raise UserError("PROLIFIC_API_TOKEN is not set. Create a token in Prolific's settings, and set it.")
        self.waits = RETRY_SECONDS if patient else ()
        headers = {"Authorization": f"Token {os.environ['PROLIFIC_API_TOKEN'].strip()}"}
        self.client = httpx.Client(base_url=f"{api_origin()}/api/v1", headers=headers, timeout=30 if patient else 5)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()

    def get(self, path: str, **params: str | int) -> Any:
        return self.repeatable("GET", path, params=params)

    def repeatable(self, method: str, path: str, **options: Any) -> Any:
        for wait in self.waits:
            try:
                response = self.client.request(method, path, **options)
            except httpx.TransportError:
                time.sleep(wait)
                continue
            if response.status_code != 429 and response.status_code < 500:
                return _content(response)
            asked = response.headers.get("Retry-After", "")
            time.sleep(min(int(asked), LONGEST_WAIT_SECONDS) if asked.isdigit() else wait)
        return self.once(method, path, **options)

    def once(self, method: str, path: str, **options: Any) -> Any:
        try:
            return _content(self.client.request(method, path, **options))
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Refused("Prolific cannot be reached. Check the connection, and try again.") from error
        except httpx.HTTPError as error:
            raise NoAnswer("Prolific's reply was lost.") from error

    def submissions(self, study: str) -> Iterator[dict[str, Any]]:
        for page in count(1):
            try:
                body = self.get("/submissions/", study=study, page=page, page_size=PAGE_SIZE, ordering="started_at")
            except Refused as error:
                if error.status == 404 and page > 1:  # the last page was exactly full
                    return
                raise
            yield from body["results"]
            links = body.get("_links")  # the documented schema lacks it, though real replies have it
            if not ((links.get("next") or {}).get("href") if links else len(body["results"]) == PAGE_SIZE):
                return


def _content(response: httpx.Response) -> Any:
    try:
        body = response.json()
    except ValueError:
        body = None
    if response.is_success:
        return body
    if not response.is_client_error or response.status_code == 408:
        raise NoAnswer(f"Prolific answered with status {response.status_code}.")
    error = body.get("error", body) if isinstance(body, dict) else None
    detail = (error.get("detail") or error.get("title") or error.get("message")) if isinstance(error, dict) else error
    remedy = " Check PROLIFIC_API_TOKEN." if response.status_code in {401, 403} else ""
    raise Refused(
        f"Prolific refused ({response.status_code}): {str(detail or 'no reason given')[:400]}{remedy}",
        response.status_code,
    )
