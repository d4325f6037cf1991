"""When work on a request may go on: while its client is there, and for a long file, when its turn comes."""

import asyncio
import threading
from collections import deque

from starlette.requests import ClientDisconnect, Request

UNWATCHED_SECONDS = 0.02  # Most requests are answered sooner, and never pay for a watcher.
MOST_LONG_FILES = 32  # Each keeps a thread and an open document.


class Caller:
    """Notices, while it is entered, that the client of a fully read request has gone."""

    def __init__(self, request: Request) -> None:
        self._request, self.gone = request, False

    def __enter__(self) -> "Caller":
        loop = asyncio.get_running_loop()
        self._watcher: asyncio.TimerHandle | asyncio.Task[None] = loop.call_later(
            UNWATCHED_SECONDS, self._watch
        )
        return self

    def __exit__(self, *error: object) -> None:
        self._watcher.cancel()

    def _watch(self) -> None:
        async def wait() -> None:
            while (await self._request.receive())["type"] != "http.disconnect":
                pass
            self.gone = True

        self._watcher = asyncio.create_task(wait())

    def check(self) -> None:
        """For any thread."""
        if self.gone:
            raise ClientDisconnect


class Turns:
    """Lets `width` long files run at once. The others wait between two pages, in a ring."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._ring: deque[int] = deque()  # of threads; the first `width` may run
        self._moved = threading.Condition()

    def join(self) -> bool:
        """Whether there was room for the calling thread."""
        with self._moved:
            if room := len(self._ring) < max(MOST_LONG_FILES, self._width):
                self._ring.append(threading.get_ident())
            return room

    def take(self) -> None:
        """Go to the back, and wait for the next turn."""
        thread = threading.get_ident()
        with self._moved:
            self.leave()
            self._ring.append(thread)
            self._moved.wait_for(lambda: self._ring.index(thread) < self._width)

    def leave(self) -> None:
        with self._moved:
            self._ring.remove(threading.get_ident())
            self._moved.notify_all()

    def wait_until_empty(self) -> None:
        with self._moved:
            self._moved.wait_for(lambda: not self._ring)
