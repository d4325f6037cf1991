"""Commands that need the gallery but no model."""

import json
from argparse import Namespace
from contextlib import closing
from dataclasses import asdict

from runtime.cli.output import say
from runtime.gallery.store import Gallery, clean_name


def list_seals(options: Namespace) -> None:
    with closing(Gallery(options.gallery)) as gallery:
        if options.name is not None:
            _list_impressions(gallery, clean_name(options.name), options.json)
            return
        for name, count in gallery.names().items():
            say(json.dumps({"name": name, "impressions": count}) if options.json else f"{name}  ({count})")


def _list_impressions(gallery: Gallery, name: str, as_json: bool) -> None:
    from runtime.gallery.crops import enrolled_impression  # Listing names needs no image libraries.

    for one in map(enrolled_impression, gallery.stored(name)):
        line = "{}  {} x {} pixels".format(one.id, *one.size) + (f" at {one.dpi:.0f} dpi" if one.dpi else "")
        line += "".join("  ignores {},{},{},{}".format(*box) for box in one.ignored)
        fields = {"name": name, "id": one.id, "size": one.size, "dpi": one.dpi, "ignored": one.ignored}
        say(json.dumps(fields) if as_json else line)


def log(options: Namespace) -> None:
    with closing(Gallery(options.gallery)) as gallery:
        for change in gallery.log():
            line = f"{change.revision:>4}  {change.time}  {change.action:<7}  {change.name}" + (
                f" -> {change.new_name}" * bool(change.new_name)
            )
            say(json.dumps(asdict(change)) if options.json else line)


def rename(options: Namespace) -> None:
    with closing(Gallery(options.gallery)) as gallery:
        gallery.rename(clean_name(options.name), clean_name(options.new_name))


def remove(options: Namespace) -> None:
    with closing(Gallery(options.gallery)) as gallery:
        gallery.remove(clean_name(options.name), options.impression)


def backup(options: Namespace) -> None:
    with closing(Gallery(options.gallery)) as gallery:
        gallery.backup(options.destination)


def restore(options: Namespace) -> None:
    with closing(Gallery(options.gallery)) as gallery:
        gallery.restore(options.backup)
