"""All that is known about one crop."""

from dataclasses import dataclass, field

from runtime.register.fit import Registration
from runtime.retrieve.align import Aligned
from runtime.retrieve.hits import Hit
from runtime.verify.score import Verdict


@dataclass
class Case:
    query: Aligned
    registration: Registration
    hits: list[Hit]  # best first
    verdicts: dict[int, Verdict] = field(default_factory=dict)  # by the impression that was tried
    tentative: bool = False  # It may be only print.
    crowded: bool = False  # Runners-up that might pass as well went unverified.

    def by_name(self) -> dict[str, Verdict]:
        """Each name's best verdict, best first."""
        best: dict[str, Verdict] = {}
        for verdict in sorted(self.verdicts.values(), key=lambda verdict: -verdict.score):
            best.setdefault(verdict.name, verdict)
        return best

    def overrule(self, old: Verdict, new: Verdict) -> None:
        self.verdicts = {key: new if verdict is old else verdict for key, verdict in self.verdicts.items()}
