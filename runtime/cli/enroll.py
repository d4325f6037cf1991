"""`sealmatch enroll`."""

import sys
from argparse import Namespace

from runtime.cli.output import complain, listed_files, named_files, progress, say
from runtime.cli.recognize import open_recognizer
from runtime.errors import InputError, NameTakenError
from runtime.gallery.store import normalized


def enroll(options: Namespace) -> int:
    named = (
        named_files(options.paths) if options.name is None else {options.name: listed_files(options.paths)}
    )
    choice = {key: getattr(options, key) for key in ("replace", "force", "mode", "page", "box", "ignore")}
    status = added = 0
    with open_recognizer(options.gallery, options) as recognizer:
        taken = set(recognizer.names()) if recognizer.exists() else set()
        for name, files in progress(named.items(), "enrolling"):
            # A replacement is all or nothing. Otherwise one bad file does not hold back the rest.
            for batch in [files] if options.replace else [[file] for file in files]:
                add = options.add or (not options.replace and normalized(name) not in taken)
                try:
                    enrollment = recognizer.enroll(name, *batch, add=add, **choice)
                except NameTakenError:
                    status = complain(
                        f"{batch[0]}: {name!r} is already enrolled with another image: use --add or --replace"
                    )
                except InputError as error:
                    message = str(error).replace("use force", "use --force")
                    status = complain(
                        message if message.startswith(tuple(batch)) else f"{batch[0]}: {message}"
                    )
                else:
                    added += enrollment.added
                    for warning in enrollment.warnings:
                        say(f"sealmatch: {batch[0]}: warning: {warning}", sys.stderr)
    say(f"enrolled {added} new impression{'s' * (added != 1)}")
    return status
