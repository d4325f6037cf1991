"""A file to its stamps, each cut out as a template would be."""

from dataclasses import replace

from runtime.detect.crops import Mode, find_crops
from runtime.enrollment import aligned_crops, prepare_crop
from runtime.errors import InputError
from runtime.examine import Examiner
from runtime.gallery.index import Index
from runtime.grouping.work import Facts, Scanned
from runtime.io.read import read_pages
from runtime.retrieve.model import Model


def scan(model: Model, known: Index, mode: Mode, file: str, version: str) -> Scanned:
    examiner, errors, stamps = Examiner(model, known), [], []
    for page in read_pages(file):
        if isinstance(page, InputError):
            errors.append(str(page))
            continue
        crops = find_crops(model.backend, model.bundle, page, mode)
        del page
        for start in range(0, len(crops), model.backend.batch):
            batch = crops[start : start + model.backend.batch]
            queries = aligned_crops(model.backend, batch)
            # Whether a doubtful close-up is a seal is for the other stamps to say, as a gallery would.
            kept = [
                replace(crop, tentative=False) if crop.box is None and len(crops) == 1 else crop
                for crop in batch
            ]
            findings = examiner.examine(kept, queries, known.table())
            for crop, query, finding in zip(batch, queries, findings, strict=True):
                if finding:
                    seal, impression = finding.seal, prepare_crop(model, crop, query, "").impression
                    name = None if seal.decision == "unknown" else seal.candidates[0].name
                    matches, tentative = seal.decision == "match", crop.tentative and name is None
                    facts = Facts(seal.page, seal.box, impression.dpi, name, matches, seal.score, tentative)
                    stamps.append((facts, impression))
    return Scanned(file, version, "; ".join(errors) or None, stamps)
