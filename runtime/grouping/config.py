"""The tuned numbers of grouping. Similarities are the encoder's cosines."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GroupingConfig:
    templates: int = 3  # for each group
    peers: int = 3  # An impression is as typical as it is similar to so many others.
    resembles: float = 0.3  # the least score at which the verifier's word counts for a link...
    nearly_passes: float = 0.65  # ...and at which it needs no support from the encoder
    similar: float = 0.7  # the least similarity of any other link
    very_similar: float = (
        0.8  # of one by the encoder alone between dies that verify, and so are not just worn
    )
    stands_out: float = 0.12  # Such a link needs every other group to be this much further off.
    established: int = 3  # A die with so many impressions is a seal in its own right...
    outnumbered: float = 3  # ...unless the one that it resembles has this many times as many.
    rounds: int = 3  # of links by the encoder; each may clear the way for more
    overlaid: int = 7  # impressions of a die that are laid over each other...
    most_siblings: int = 6  # ...for so many dies of one design
    differs: float = 0  # the least logit at which two such overlays are of different seals
    shared: float = 0.3  # Two dies are one if this share of the smaller's impressions pass as both.
