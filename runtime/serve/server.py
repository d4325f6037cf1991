"""Start-up and shutdown: keys, the socket, a warm Recognizer, uvicorn."""

import ipaddress
import signal
import socket
import sys
from argparse import Namespace
from contextlib import closing
from pathlib import Path

import uvicorn

from runtime.cli.arguments import engine_settings
from runtime.cli.output import progress, say
from runtime.recognizer import Recognizer
from runtime.serve.batcher import Batcher
from runtime.serve.guard import Guard, Policy, load_key
from runtime.serve.metrics import Metrics
from runtime.serve.routes import create_app


def serve(options: Namespace) -> None:
    family, *_, address = socket.getaddrinfo(
        options.host or None, options.port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
    )[0]
    loopback = ipaddress.ip_address(address[0]).is_loopback
    admin_file = options.admin_key_file or Path(f"{options.gallery}.admin-key")
    key_file = options.key_file or (None if loopback else Path(f"{options.gallery}.key"))
    metrics = Metrics()
    with Recognizer(
        options.gallery, observer=metrics.observe_stage, progress=progress, **engine_settings(options)
    ) as recognizer:
        recognizer.warm_up()
        policy = Policy(
            admin_key=load_key(admin_file),
            key=load_key(key_file) if key_file else None,
            loopback=loopback,
            names=frozenset(name.lower() for name in ["localhost", options.host, *options.allow_host]),
            max_body=options.max_body_mb << 20,
            max_uploads=options.max_queue,
        )
        # The port opens only now, so the server is ready, and warm, whenever it answers at all.
        with (
            socket.create_server(address, family=family, backlog=1024) as listener,
            closing(Batcher(recognizer, max(1, options.threads), metrics)) as batcher,
        ):
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            config = uvicorn.Config(
                Guard(create_app(recognizer, batcher, metrics), policy, metrics),
                lifespan="off",
                ws="none",
                log_level="warning",
                access_log=False,
                proxy_headers=False,
                server_header=False,
                ssl_certfile=options.tls_cert,
                ssl_keyfile=options.tls_key,
            )
            config.load()
            _announce(options, listener, recognizer, policy, admin_file, key_file)
            # Once it has drained, uvicorn raises the signal again, which would skip the clean-up.
            for stop in (signal.SIGTERM, signal.SIGINT):
                signal.signal(stop, lambda *_: sys.exit(0))
            uvicorn.Server(config).run([listener])


def _announce(
    options: Namespace,
    listener: socket.socket,
    recognizer: Recognizer,
    policy: Policy,
    admin_file: Path,
    key_file: Path | None,
) -> None:
    host, port = listener.getsockname()[:2]
    host = "localhost" if ipaddress.ip_address(host).is_unspecified else f"[{host}]" if ":" in host else host
    url = f"{'https' if options.tls_cert else 'http'}://{host}:{port}/"
    lines = [f"sealmatch is serving {options.gallery} on {recognizer.device} at {url}"]
    if sys.stderr.isatty():  # A log would keep the key for others to read.
        lines.append(f"Open the review page with {url}#key={policy.admin_key}")
    else:
        lines.append(f"To use the review page, open that address and paste the admin key from {admin_file}")
    if key_file:
        lines.append(f"Callers must send 'Authorization: Bearer KEY' with the key from {key_file}")
    if not policy.loopback and not options.tls_cert:
        lines.append("TLS is off, so keys and scans cross the network in the clear: see --tls-cert")
    if not recognizer.exists():
        lines.append(f"{options.gallery} does not exist yet: the first enrollment creates it")
    for line in lines:
        say(line, sys.stderr)
