"""Dies to designs: a worn impression or a second die joins the commoner die that it resembles.

Each die links to at most one that is commoner. So a blot that resembles two seals cannot join them.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import networkx

from runtime.grouping.config import GroupingConfig
from runtime.grouping.stamps import Stamps
from runtime.grouping.work import Verdict


@dataclass(eq=False)
class Die:
    stamps: list[int] = field(default_factory=list)  # best first
    known: str | None = None  # its name in the gallery
    resembles: "Die | None" = None  # a commoner die that it was not put with


class _Link(NamedTuple):
    strength: float
    one: Die
    other: Die
    same: bool = False  # The verifier passes impressions as both.


def designs_of(stamps: Stamps, order: list[int], verdicts: dict[int, Verdict]) -> list[list[Die]]:
    """Each design's dies, the commonest first."""
    config = stamps.model.bundle.config.grouping
    dies: dict[int | str, Die] = {}
    for key in order:
        facts = stamps.by_id[key].facts
        if facts.known is not None:
            dies.setdefault(facts.known, Die(known=facts.known))
        dies.setdefault(
            facts.known if facts.known and facts.matches else verdicts[key].die, Die()
        ).stamps.append(key)
    ranked = sorted(dies.values(), key=lambda die: (die.known is None, -len(die.stamps)))
    places = {die: place for place, die in enumerate(ranked)}
    graph: networkx.DiGraph[Die] = networkx.DiGraph()
    graph.add_nodes_from(ranked)

    def join(links: Iterable[_Link]) -> None:
        for link in sorted(links, key=lambda link: (-link.strength, places[link.one], places[link.other])):
            commoner, rarer = sorted((link.one, link.other), key=places.__getitem__)
            if rarer.known is None and not graph.out_degree(rarer):
                if link.same or not stands_alone(len(rarer.stamps), len(commoner.stamps), config):
                    graph.add_edge(rarer, commoner)
                else:
                    rarer.resembles = rarer.resembles or commoner

    links = list(_verifier_links(stamps, dies, verdicts, config))
    weak = [link for link in links if link.strength < config.nearly_passes and link.other.known is None]
    join(set(links).difference(weak))
    for _ in range(config.rounds):
        linked = graph.number_of_edges()
        join(_encoder_links(stamps, graph, weak, config))
        if graph.number_of_edges() == linked:
            break
    for link in sorted(weak, key=lambda link: -link.strength):
        commoner, rarer = sorted((link.one, link.other), key=places.__getitem__)
        rarer.resembles = rarer.resembles or commoner
    designs = [
        sorted(design, key=places.__getitem__) for design in networkx.weakly_connected_components(graph)
    ]
    return sorted(designs, key=lambda design: (-sum(len(die.stamps) for die in design), places[design[0]]))


def stands_alone(rarer: int, commoner: int, config: GroupingConfig) -> bool:
    """A firm's seals (1) and (2) differ no more than a forgery does. Only their numbers tell which it is."""
    return rarer >= config.established and rarer * config.outnumbered > commoner


def _verifier_links(
    stamps: Stamps, dies: dict[int | str, Die], verdicts: dict[int, Verdict], config: GroupingConfig
) -> Iterator[_Link]:
    shared: Counter[tuple[int, ...]] = Counter()
    for key, verdict in verdicts.items():
        facts = stamps.by_id[key].facts
        if facts.known is not None and facts.score >= config.resembles:
            yield _Link(facts.score, dies[verdict.die], dies[facts.known])
        if verdict.other is not None and verdict.die != key:
            shared[tuple(sorted((verdict.die, verdict.other)))] += 1
        elif verdict.other is not None and verdict.score >= config.resembles:
            yield _Link(verdict.score, dies[key], dies[verdict.other])
    for (one, other), count in shared.items():
        share = count / min(len(dies[one].stamps), len(dies[other].stamps))
        if share >= config.shared:
            yield _Link(1 + share, dies[one], dies[other], same=True)


def _encoder_links(
    stamps: Stamps, graph: "networkx.DiGraph[Die]", weak: list[_Link], config: GroupingConfig
) -> Iterator[_Link]:
    """Among seals of one layout all are similar, so one must stand out, or be the verifier's choice too."""
    heads = [die for die in graph if not graph.out_degree(die)]
    design = {die: head for head in heads for die in (head, *networkx.ancestors(graph, head))}
    seconded = {(design[one], design[other]) for _, *ends, _ in weak for one, other in (ends, ends[::-1])}
    owners = {key: die for die in graph for key in die.stamps[: config.templates]}
    table = stamps.table(list(owners))
    loose = [die for die in heads if die.known is None]
    for die, near in zip(loose, stamps.nearest([die.stamps[0] for die in loose], table), strict=True):
        others = [
            (other, score) for entry, score in near if (other := design[owners[entry.impression]]) is not die
        ]
        if others:
            best, similarity = others[0]
            rival = next((score for other, score in others if other is not best), 0)
            least = config.similar if 1 in (len(die.stamps), len(best.stamps)) else config.very_similar
            agreed = (die, best) in seconded and len(best.stamps) >= config.outnumbered * len(die.stamps)
            if similarity >= (config.similar if agreed else max(least, rival + config.stands_out)):
                yield _Link(similarity, die, best)
