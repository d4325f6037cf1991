"""Commands that need the gallery but no model."""

import json
from argparse import Namespace
from contextlib import closing
from dataclasses import asdict

from runtime.cli.output import say
from runtime.gallery.store import Gallery, clean_name


def list_seals(options: Namespace) -> None:
    with closing(Gallery(options.gallery)) as gallery:
        for name, count in gallery.names().items():
            say(json.dumps({"name": name, "impressions": count}) if options.json else f"{name}  ({count})")


def log(options: Namespace) -> None:
    with closing(Gallery(options.gallery)) as gallery:
        for change in gallery.log():
            line = f"{change.time}  {change.action:<7}  {change.name}" + (
                f" -> {change.new_name}" * bool(change.new_name)
            )
            say(json.dumps(asdict(change)) if options.json else line)


def rename(options: Namespace) -> None:
    with closing(Gallery(options.gallery)) as gallery:
        gallery.rename(clean_name(options.name), clean_name(options.new_name))


def remove(options: Namespace) -> None:
    with closing(Gallery(options.gallery)) as gallery:
        gallery.remove(clean_name(options.name))


def backup(options: Namespace) -> None:
    with closing(Gallery(options.gallery)) as gallery:
        gallery.backup(options.destination)
