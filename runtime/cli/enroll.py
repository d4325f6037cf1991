"""`sealmatch enroll`."""

import sys
from argparse import Namespace

from runtime.cli.output import complain, progress, say
from runtime.cli.recognize import open_recognizer
from runtime.errors import InputError, NameTakenError
from runtime.gallery.store import normalized
from runtime.io.files import find_files, labelled_files


def enroll(options: Namespace) -> int:
    named = (
        labelled_files(options.paths)
        if options.name is None
        else {options.name: list(find_files(options.paths))}
    )
    status = added = 0
    with open_recognizer(options.gallery, options) as recognizer:
        taken = set(recognizer.names()) if recognizer.exists() else set()
        for name, files in progress(named.items(), "enrolling"):
            # A replacement is all or nothing. Otherwise one bad file does not hold back the rest.
            for batch in [files] if options.replace else [[file] for file in files]:
                add = options.add or (not options.replace and normalized(name) not in taken)
                choice = {"mode": options.mode, "page": options.page, "box": options.box}
                try:
                    enrollment = recognizer.enroll(name, *batch, add=add, replace=options.replace, **choice)
                except NameTakenError:
                    status = complain(
                        f"{batch[0]}: {name!r} is already enrolled with another image: use --add or --replace"
                    )
                except InputError as error:
                    status = complain(
                        str(error) if str(error).startswith(tuple(batch)) else f"{batch[0]}: {error}"
                    )
                else:
                    added += enrollment.added
                    for warning in enrollment.warnings:
                        say(f"sealmatch: {batch[0]}: warning: {warning}", sys.stderr)
    say(f"enrolled {added} new impression{'s' * (added != 1)}")
    return status
