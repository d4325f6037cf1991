"""The `sealmatch` command. Each subcommand parses, calls the runtime, and prints."""

import gc
import io
import os
import sys
from importlib import import_module

from runtime.cli.arguments import parser
from runtime.cli.output import complain
from runtime.errors import SealmatchError


def main() -> None:
    # Numba's imports make very many objects, and sweeping them over and over slows start-up.
    gc.set_threshold(100_000)
    options = parser().parse_args()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    module, function = options.handler.split(":")
    try:
        # Only the chosen command's imports are paid for.
        status = getattr(import_module(f"runtime.cli.{module}"), function)(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except SealmatchError as error:
        status = complain(str(error))
    except OSError as error:
        status = complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        status = 130
    gc.freeze()  # Nor need they be swept at exit.
    sys.exit(status)
