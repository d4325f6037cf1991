"""The page of groups. It has no script, and its pictures are the folder's files."""

from collections.abc import Iterator, Sequence
from html import escape
from urllib.parse import quote

from runtime.grouping.groups import Group, Grouping, Occurrence

MOST_PICTURES, MOST_PLACES = 24, 50  # for each group; groups.csv has all
OPENING = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src 'self' file:; style-src 'unsafe-inline'">
<title>sealmatch groups</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72rem; margin: auto; padding: 1rem; overflow-wrap: anywhere }
section { border-top: 1px solid #ccc; padding-bottom: 1rem }
section { content-visibility: auto; contain-intrinsic-size: auto 20rem }
h2 { font-size: 1.15rem; margin-bottom: .4rem } h3 { font-size: 1rem; margin: .5rem 0 }
small, figcaption { color: #595959; font-weight: normal } figcaption { font-size: .8rem }
figure { display: inline-block; vertical-align: top; width: 10rem; margin: 0 .6rem .5rem 0 }
img { width: 10rem; height: 10rem; object-fit: contain }
.apart { background: #fff6e0; border-left: 4px solid #b26a00; padding: .1rem .8rem; margin-bottom: .5rem }
</style>
<h1>Groups of seals</h1>
"""


def page_of(grouping: Grouping) -> Iterator[str]:
    groups = grouping.groups
    anchors = {group.name: f"g{number}" for number, group in enumerate(groups, 1)}
    yield OPENING
    yield f"<p>{summary(grouping)}. This folder holds templates: keep it private.</p>\n"
    if grouping.errors:
        yield f"<details open><summary>{_counted(len(grouping.errors), 'file')} could not be read in full</summary>"
        yield _listed([f"{file}: {error}" for file, error in grouping.errors.items()]) + "</details>\n"
    for group in groups:
        yield from _section(group, anchors)


def summary(grouping: Grouping) -> str:
    statuses = [one.status for group in grouping.groups for one in group.occurrences]
    return (
        f"{_counted(len(statuses), 'impression')} in {_counted(len(grouping.groups), 'group')}, "
        f"{statuses.count('apart'):,} shown apart"
    )


def _section(group: Group, anchors: dict[str, str]) -> Iterator[str]:
    size = _counted(len(group.occurrences), "impression") + ", enrolled" * group.known
    yield f'<section id="{anchors[group.name]}"><h2><bdi>{escape(group.name)}</bdi> <small>{size}</small></h2>'
    if group.text:
        yield f"<p>Reads: {escape(' | '.join(group.text))}</p>"
    if group.resembles:
        link = f' href="#{anchors[group.resembles]}"' if group.resembles in anchors else ""
        yield f'<p class="apart">It resembles <a{link}>{escape(group.resembles)}</a>, but does not verify as it.</p>'
    yield from (_figure(one) for one in group.occurrences if one.status == "template")
    if apart := [one for one in group.occurrences if one.status == "apart"]:
        yield f'<div class="apart"><h3>Not verified against this group: {len(apart):,}</h3>'
        yield from map(_figure, apart[:MOST_PICTURES])
        yield _rest(len(apart) - MOST_PICTURES) + "</div>"
    places = [_place(one) for one in group.occurrences]
    yield f"<details><summary>Where it occurs</summary>{_listed(places)}</details></section>\n"


def _figure(one: Occurrence) -> str:
    address, die = quote(one.image or ""), f"die {one.die}: " * (one.status == "apart")
    return (
        f'<figure><a href="{address}"><img src="{address}" loading="lazy" alt="{one.status}"></a>'
        f"<figcaption>{die}{escape(_place(one))}</figcaption></figure>"
    )


def _place(one: Occurrence) -> str:
    return f"{one.file}, page {one.page}"


def _listed(lines: Sequence[str]) -> str:
    items = "".join(f"<li>{escape(line)}" for line in lines[:MOST_PLACES])
    return f"<ul>{items}</ul>{_rest(len(lines) - MOST_PLACES)}"


def _rest(number: int) -> str:
    return f"<p>groups.csv has {number:,} more.</p>" * (number > 0)


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
