"""The tuned numbers of grouping. Similarities are the encoder's cosines."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GroupingConfig:
    templates: int = 3  # for each group
    peers: int = 3  # An impression is as typical as it is similar to so many others.
    resembles: float = 0.3  # the least score at which the verifier's word counts for a link...
    nearly_passes: float = 0.55  # ...and at which it needs no support from the encoder
    similar: float = 0.66  # The encoder alone links two dies from this similarity on...
    stands_out: float = 0.12  # ...if every other group is this much further off.
    established: int = 3  # A die with so many impressions is a seal in its own right...
    outnumbered: float = 3  # ...unless the one that it resembles has this many times as many.
    shared: float = 0.3  # Two dies are one if this share of the smaller's impressions pass as both.
