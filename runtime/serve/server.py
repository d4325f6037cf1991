"""Start-up and shutdown: keys, a warm Recognizer, the socket, uvicorn."""

import ipaddress
import signal
import socket
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path

import uvicorn

from runtime.cli.arguments import engine_settings
from runtime.cli.output import complain, progress, say
from runtime.cli.workers import Workers, process_count
from runtime.recognizer import Recognizer
from runtime.serve.batcher import Batcher
from runtime.serve.guard import Guard, Policy
from runtime.serve.keys import Role, load_key
from runtime.serve.metrics import Metrics, open_metrics
from runtime.serve.processes import Dispatcher, HandedServer
from runtime.serve.routes import create_app

PDF_LIBRARIES = "runtime.io.pdf", "pypdf"  # Loading them for the first PDF would hold up every other request.
THREADS_PER_WORKER = 2  # Two threads still scale, and let one connection's requests overlap another's.


def serve(options: Namespace) -> None:
    for file in filter(None, (options.tls_cert, options.tls_key)):
        file.open().close()  # OpenSSL's own error would not name the file.
    for module in PDF_LIBRARIES:
        import_module(module)
    count = options.workers or process_count(options.threads // THREADS_PER_WORKER, options.device)
    with open_metrics(count) as metrics:
        server = _Server(options, metrics, threads=max(1, -(-options.threads // count)))
        (server.run_alone if count == 1 else server.run_with_workers)()


def _exit_on_signals() -> None:
    """Once it has drained, uvicorn raises the signal again, which would skip the clean-up."""
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))


class _Server:
    def __init__(self, options: Namespace, metrics: Metrics, threads: int) -> None:
        self._options, self._metrics, self._threads = options, metrics, threads
        self._settings = {"observer": metrics.observe_stage, "progress": progress, **engine_settings(options)}
        family, *_, address = socket.getaddrinfo(
            options.host or None, options.port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )[0]
        self._family, self._address = family, address
        self._key_files: dict[Role, Path] = {}

    def run_alone(self) -> None:
        with Recognizer(self._options.gallery, **self._settings) as recognizer:
            recognizer.warm_up()
            policy = self._policy()
            _exit_on_signals()
            with self._configured(recognizer, policy, 0) as config, self._listen() as listener:
                self._announce(listener, recognizer.device, recognizer.exists(), policy)
                uvicorn.Server(config).run([listener])

    def run_with_workers(self) -> None:
        def work(recognizer: Recognizer, number: int, channel: socket.socket) -> None:
            _exit_on_signals()
            try:
                with self._configured(recognizer, policy, number) as config:
                    HandedServer(config, channel, self._metrics.load, number, recognizer.device).run()
            except OSError as error:
                sys.exit(complain(str(error)))

        with Workers(self._options.gallery, **self._settings) as workers:
            policy = self._policy()
            _exit_on_signals()
            dispatcher = Dispatcher(workers, work, self._metrics)
            with self._listen() as listener:
                self._announce(listener, dispatcher.describe(), workers.recognizer.exists(), policy)
                dispatcher.run(listener)

    def _policy(self) -> Policy:
        options, keys = self._options, {}
        loopback = ipaddress.ip_address(self._address[0]).is_loopback
        for role, named, suffix, needed in (
            (Role.ADMIN, options.admin_key_file, "admin-key", True),
            (Role.REVIEWER, options.reviewer_key_file, "reviewer-key", False),
            (Role.CLIENT, options.key_file, "key", not loopback),
        ):
            file = named or Path(f"{options.gallery}.{suffix}")
            try:
                keys[role], self._key_files[role] = load_key(file), file
            except OSError:  # A gallery on a read-only disk is served without the keys that it can spare.
                if named or needed:
                    raise
        own = frozenset({"localhost", options.host.lower()})
        allowed = frozenset(name.lower() for name in options.allow_host)
        return Policy(
            keys=keys,
            trusts_local=loopback and not options.key_file,
            loopback=loopback,
            names=own | allowed,
            aliases=allowed - own,
            max_body=options.max_body_mb << 20,
            max_uploads=options.max_queue,
        )

    @contextmanager
    def _configured(self, recognizer: Recognizer, policy: Policy, worker: int) -> Iterator[uvicorn.Config]:
        with closing(Batcher(recognizer, self._threads, self._metrics)) as batcher:
            app = create_app(recognizer, batcher, self._metrics, policy.max_body)
            config = uvicorn.Config(
                Guard(app, policy, self._metrics, worker),
                lifespan="off",
                ws="none",
                log_level="warning",
                access_log=False,
                proxy_headers=False,
                server_header=False,
                ssl_certfile=self._options.tls_cert,
                ssl_keyfile=self._options.tls_key,
            )
            config.load()
            yield config

    def _listen(self) -> socket.socket:
        """The port opens last, so the server is ready, and warm, whenever it answers at all."""
        listener = socket.create_server(self._address, family=self._family, backlog=1024)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    def _announce(self, listener: socket.socket, device: str, exists: bool, policy: Policy) -> None:
        options = self._options
        host, port = listener.getsockname()[:2]
        host = (
            "localhost" if ipaddress.ip_address(host).is_unspecified else f"[{host}]" if ":" in host else host
        )
        url = f"{'https' if options.tls_cert else 'http'}://{host}:{port}/"
        lines = [f"sealmatch is serving {options.gallery} on {device} at {url}"]
        if sys.stderr.isatty():  # A log would keep the key for others to read.
            lines.append(f"Open the review desk with {url}#key={policy.keys[Role.ADMIN]}")
        else:
            lines.append("To use the review desk, open that address and paste a key")
        lines += [f"The {role.name.lower()} key is in {file}" for role, file in self._key_files.items()]
        if not policy.trusts_local:
            lines.append("Callers must send a key, as 'Authorization: Bearer KEY'")
        if not policy.loopback and not options.tls_cert:
            lines.append("TLS is off, so keys and scans cross the network in the clear: see --tls-cert")
        if not exists:
            lines.append(f"{options.gallery} does not exist yet: the first enrollment creates it")
        for line in lines:
            say(line, sys.stderr)
