"""Several worker processes behind one port. Each is a whole server, and the parent only hands out connections.

Workers that all accepted from one socket would share long-lived connections by luck. Here each goes to the
worker with the fewest.
"""

import asyncio
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

import uvicorn

from runtime.cli.output import complain
from runtime.cli.workers import Workers
from runtime.errors import SealmatchError
from runtime.recognizer import Recognizer
from runtime.serve.metrics import Load, Metrics

Serve = Callable[[Recognizer, int, socket.socket], None]  # in a new process: its number, and its channel


class HandedServer(uvicorn.Server):
    """Takes its connections from the parent's channel, in place of a listening socket."""

    def __init__(
        self, config: uvicorn.Config, channel: socket.socket, load: Load, worker: int, device: str
    ) -> None:
        super().__init__(config)
        self._channel, self._load, self._worker, self._device = channel, load, worker, device
        self._adopting: set[asyncio.Task[None]] = set()  # The loop keeps only weak references.

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        asyncio.get_running_loop().add_reader(self._channel, self._receive)
        self._load.pids[self._worker] = os.getpid()
        self._channel.send(self._device.encode())

    async def on_tick(self, counter: int) -> bool:
        self._load.connections[self._worker] = len(self.server_state.connections)
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().remove_reader(self._channel)
        await super().shutdown(sockets)

    def _receive(self) -> None:
        message, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        self.should_exit |= not message  # The parent has gone.
        for descriptor in descriptors:
            task = asyncio.create_task(self._adopt(socket.socket(fileno=descriptor)))
            self._adopting.add(task)
            task.add_done_callback(self._adopting.discard)

    async def _adopt(self, connection: socket.socket) -> None:
        def protocol() -> asyncio.Protocol:
            return self.config.http_protocol_class(self.config, self.server_state, {})  # type: ignore[call-arg]

        with suppress(OSError):  # The client left, or its TLS handshake failed.
            await asyncio.get_running_loop().connect_accepted_socket(
                protocol, connection, ssl=self.config.ssl
            )


@dataclass
class _Child:
    process: BaseProcess
    channel: socket.socket
    device: str = ""  # Empty until it is ready.


class Dispatcher:
    def __init__(self, workers: Workers, serve: Serve, metrics: Metrics) -> None:
        """Returns once every worker is ready."""
        self._workers, self._serve, self._metrics = workers, serve, metrics
        self._children: dict[int, _Child] = {}
        self._listener: socket.socket | None = None
        for number in range(len(metrics.load.pids)):
            self._start(number)
        for child in self._children.values():
            child.device = child.channel.recv(64).decode()
            if not child.device:
                raise SealmatchError("a worker process could not start")

    def describe(self) -> str:
        devices = dict.fromkeys(child.device for child in self._children.values())
        return f"{' and '.join(devices)}, in {len(self._children)} processes,"

    def run(self, listener: socket.socket) -> None:
        self._listener = listener
        listener.setblocking(False)
        while self._children:
            channels = {child.channel: number for number, child in self._children.items()}
            accepting = any(child.device for child in self._children.values())
            waiting = wait([*channels, listener] if accepting else list(channels))
            spoken = [number for channel, number in channels.items() if channel in waiting]
            for number in spoken:
                self._hear(number)
            if not spoken:
                self._hand_over(listener)
        raise SealmatchError("no worker process is left")

    def _start(self, number: int) -> None:
        ours, theirs = socket.socketpair()

        def work(recognizer: Recognizer) -> None:
            # A copy of the parent's sockets would keep them open after the parent has closed them.
            for inherited in (ours, self._listener, *(child.channel for child in self._children.values())):
                if inherited:
                    inherited.close()
            self._serve(recognizer, number, theirs)

        with theirs:
            self._children[number] = _Child(self._workers.start(work), ours)

    def _hear(self, number: int) -> None:
        """A worker names its device once it is ready. Its channel closes when it dies."""
        child = self._children[number]
        with suppress(ConnectionError):
            if device := child.channel.recv(64).decode():
                child.device = device
                return
        child.channel.close()
        child.process.join()
        del self._children[number]
        self._metrics.load.forget(number)
        self._metrics.deaths.inc()
        # One that could not even start would fail again, for ever.
        outcome = "starting another" if child.device else "going on without it"
        complain(f"worker process {child.process.pid} ended with status {child.process.exitcode}: {outcome}")
        if child.device:
            self._start(number)

    def _hand_over(self, listener: socket.socket) -> None:
        connections = self._metrics.load.connections
        ready = [number for number, child in self._children.items() if child.device]
        with suppress(OSError), listener.accept()[0] as connection:  # The client may have left already.
            for number in sorted(ready, key=connections.__getitem__):
                with suppress(ConnectionError):  # This worker has just died.
                    socket.send_fds(self._children[number].channel, [b"."], [connection.fileno()])
                    connections[number] += 1  # until the worker next counts them itself
                    return
