"""Serve a gallery over HTTP."""

import argparse
import sys
from pathlib import Path

from runtime.cli.arguments import engine_options
from runtime.cli.output import complain
from runtime.errors import SealmatchError


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m runtime.serve", description=__doc__, parents=[engine_options()]
    )
    parser.add_argument("--gallery", required=True, type=Path)
    parser.add_argument(
        "--host", default="127.0.0.1", help="any address but loopback makes every call need a key"
    )
    parser.add_argument("--port", type=int, default=8000, help="0 picks a free one")
    parser.add_argument("--admin-key-file", type=Path, metavar="FILE", help="default: GALLERY.admin-key")
    parser.add_argument(
        "--reviewer-key-file",
        type=Path,
        metavar="FILE",
        help="to see evidence; default: GALLERY.reviewer-key",
    )
    parser.add_argument(
        "--key-file",
        type=Path,
        metavar="FILE",
        help="to identify; default: GALLERY.key. Naming one makes loopback need a key too",
    )
    parser.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="a DNS name that clients use"
    )
    parser.add_argument("--tls-cert", type=Path, metavar="FILE")
    parser.add_argument("--tls-key", type=Path, metavar="FILE")
    parser.add_argument("--max-body-mb", type=int, default=256, metavar="N")
    parser.add_argument(
        "--max-queue", type=int, default=256, metavar="N", help="uploads held at once; more get 503"
    )
    parser.add_argument(
        "--workers", type=int, metavar="N", help="processes that share the threads; default: as many as help"
    )
    options = parser.parse_args()
    if options.workers is not None and options.workers < 1:
        parser.error("--workers must be 1 or more")
    if (options.workers or 1) > 1 and sys.platform != "linux":
        parser.error("several --workers need Linux")
    if options.tls_key and not options.tls_cert:
        parser.error("--tls-key needs --tls-cert")
    try:
        from runtime.serve.server import serve
    except ModuleNotFoundError as error:
        return complain(f"the server needs the `serve` extra ({error})")
    try:
        serve(options)
    except (SealmatchError, OSError) as error:
        return complain(str(error))
    return 0


sys.exit(main())
