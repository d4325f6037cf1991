"""A GPU's scores lie a little off the CPU's, so the CPU decides the seals that are near the threshold."""

from collections.abc import Sequence
from functools import cached_property

from runtime.backends import Backend, open_backend
from runtime.detect.crops import Crop
from runtime.examine import Examiner, Finding
from runtime.gallery.index import Index
from runtime.gallery.table import Table
from runtime.retrieve.align import Aligned, align
from runtime.retrieve.model import Model, open_model


class RecheckingExaminer(Examiner):
    def __init__(self, model: Model, index: Index) -> None:
        super().__init__(model, index)
        self._on_device, self._gallery_index = model, index

    @cached_property
    def _cpu(self) -> Backend:
        return open_backend("cpu", self._on_device.bundle)

    @cached_property
    def _on_cpu(self) -> Examiner:
        return Examiner(open_model(self._on_device.bundle, self._cpu), self._gallery_index)

    def _is_close(self, finding: Finding) -> bool:
        threshold, drift = self._on_device.bundle.config.thresholds.match, self._on_device.backend.drift
        return any(abs(seal.score - threshold) < drift for seal in (finding.seal, *finding.claims.values()))

    def examine(
        self,
        crops: Sequence[Crop],
        queries: Sequence[Aligned],
        table: Table,
        claims: Sequence[str] = (),
        evidence: bool = False,
    ) -> list[Finding | None]:
        findings = super().examine(crops, queries, table, claims, evidence)
        if self._on_device.backend.drift:
            for place, (crop, finding) in enumerate(zip(crops, findings, strict=True)):
                if finding and self._is_close(finding):
                    query = align(self._cpu, [crop.pixels])
                    (findings[place],) = self._on_cpu.examine([crop], query, table, claims, evidence)
        return findings
