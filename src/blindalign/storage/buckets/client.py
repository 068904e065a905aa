"""Sends requests to an object store, and words their failures. Its own words may hold a key, so none is shown."""

import os
import re
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from datetime import timedelta
from functools import lru_cache, partial
from typing import Any, TypeVar

from blindalign.activity import waiting_outside
from blindalign.errors import InputError
from blindalign.storage.location import Location

T = TypeVar("T")
Item = TypeVar("Item")

#: The library's own retries. Its defaults would wait three minutes for a store that has stalled.
RETRIES: dict[str, Any] = {"max_retries": 7, "retry_timeout": timedelta(seconds=60)}

_CREDENTIALS = {
    "s": "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION",
    "g": "GOOGLE_APPLICATION_CREDENTIALS",
    "a": "AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ACCOUNT_KEY",
}
_AGAIN = "Check the endpoint, the network and the store's health, and run again."


class StoreError(InputError):
    """A request failed. `status` is the store's HTTP status, or 0 if it gave none."""

    status = 0

    @property
    def denied(self) -> bool:
        return self.status in (401, 403)


def connect(location: Location) -> Any:
    """The library's client for the location's bucket. Call it within a request."""
    settings = tuple(item for item in os.environ.items() if item[0].startswith(("AWS_", "GOOGLE_", "AZURE_")))
    return _client(location.bucket, os.getpid(), settings, repr(RETRIES))


@lru_cache(8)
def _client(bucket: str, *_what_it_depends_on: object) -> Any:
    try:
        from obstore.store import from_url
    except ImportError:
        raise InputError(f"{bucket} needs the extra `cloud`.", "Install it: pip install '.[cloud]'") from None
    return from_url(bucket, retry_config=RETRIES)  # type: ignore[call-overload]


def start(verb: str, location: Location, work: Callable[[Any], T]) -> Future[T]:
    """Begin a `request`."""
    return in_background(lambda: work(connect(location)), partial(explain, verb, location))


def in_background(work: Callable[[], T], worded: Callable[[BaseException], InputError]) -> Future[T]:
    """Begin a library's call on a thread of its own, since Ctrl-C could not interrupt it on this one."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except InputError as error:
            future.set_exception(error)
        except BaseException as error:
            future.set_exception(worded(error))

    threading.Thread(target=run, name="request", daemon=True).start()
    return future


def finish(future: Future[T]) -> T:
    with waiting_outside():
        return future.result()


def request(verb: str, location: Location, work: Callable[[Any], T]) -> T:
    """The result of `work(client)`. A failure is a StoreError that begins "Cannot VERB LOCATION"."""
    return finish(start(verb, location, work))


def in_parallel(begin: Callable[[Item], Future[T]], items: Iterable[Item], ahead: int = 8) -> Generator[T, None, None]:
    """Each item's result, in order, with at most `ahead` requests under way."""
    running: deque[Future[T]] = deque()
    for item in items:
        running.append(begin(item))
        if len(running) >= ahead:
            yield finish(running.popleft())
    while running:
        yield finish(running.popleft())


def explain(verb: str, location: Location, error: BaseException) -> StoreError:
    """The library says what happened only in its text."""
    has = partial(re.search, string=re.sub(r"Debug source:.*", "", str(error), flags=re.DOTALL))
    status = int(found[1]) if (found := has(r"status code: (\d{3})")) else 0
    settings = _CREDENTIALS[location.bucket[0]]
    if has(r"/latest/api/token|/computeMetadata/|/metadata/identity|/oauth2/v2.0/token|oauth2.googleapis"):
        status, cause, cure = 0, "no credentials were found, or none was accepted", f"Set {settings}."
    elif has(r"NoSuchBucket|ContainerNotFound"):
        status, cause, cure = 0, "there is no such bucket", "Check its name, and the endpoint."
    elif status in (401, 403) or has(r"<Code>(ExpiredToken|InvalidToken)"):
        cause, cure = "the store refuses these credentials", f"Check {settings}, and what they may do there."
    elif has(r"redirect without LOCATION|AuthorizationHeaderMalformed"):
        cause, cure = "the bucket is in another region", "Set AWS_REGION to the bucket's."
    elif status:
        cause, cure = f"the store fails with HTTP status {status}", _AGAIN
    elif has("builder error"):
        cause = "the endpoint is not an https:// URL"
        cure = "Check it. To allow plain HTTP, set AWS_ALLOW_HTTP=true, or the same for GOOGLE or AZURE."
    elif has("HTTP error"):
        stalled = "TimedOut" in str(error) or "Timeout," in str(error)
        cause, cure = "the store does not answer in time" if stalled else "the connection to the store failed", _AGAIN
    else:
        cause, cure = "the store's settings or its answer cannot be used", f"Check the endpoint, {settings}."
    failure = StoreError(f"Cannot {verb} {location}: {cause}.", cure)
    failure.status = status
    return failure
