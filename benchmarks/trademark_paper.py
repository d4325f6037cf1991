"""The trademark paper's Tables 1 and 2, by its protocol, on Simple Icons from n to z."""

import tempfile
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.figures import Bench, Figure, share
from benchmarks.real import enroll_all
from export.bundle import export_bundle
from runtime import Candidate
from runtime.retrieve.papers.trademark import feature_vector
from train.generator.artwork import cut
from train.generator.impression import CLEAN, press
from train.generator.pictures import icon, icon_files
from train.papers import train_trademarks
from train.tasks.trademark import pattern

TESTS = [(side, quarter_turns) for side in (80, 110) for quarter_turns in (0, 1)]
TIE = 0.01  # With no threshold, outputs this close to the highest count as a multiple recognition.
DRAWS = 5
VERDICTS = ("correct", "multiple", "false", "failed")


def _verdict(candidates: Sequence[Candidate], truth: str, threshold: float | None) -> str:
    if not candidates:
        return "failed"
    least = candidates[0].score - TIE if threshold is None else threshold
    high = [one.name for one in candidates if one.score >= least]
    return "failed" if not high else "multiple" if high[1:] else "correct" if high == [truth] else "false"


def _answers(
    bench: Bench, scans: dict[str, np.ndarray], length: int
) -> list[tuple[str, Sequence[Candidate]]]:
    with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
        train_trademarks({name: [scan] for name, scan in scans.items()}, length, Path(folder))
        export_bundle([Path(folder)], Path(folder, "bundle"))
        return _identify(bench, scans, Path(folder, "bundle"))


def _identify(
    bench: Bench, scans: dict[str, np.ndarray], model: Path | None
) -> list[tuple[str, Sequence[Candidate]]]:
    with bench.recognizer(model=model) as recognizer:
        enroll_all(recognizer, scans)
        return [
            (name, next((seal.candidates for seal in recognizer.identify(pattern(scan, *form))), ()))
            for name, scan in scans.items()
            for form in TESTS
        ]


def trademark_paper(bench: Bench) -> Iterator[Figure]:
    """The tables are of one draw of marks. Draws differ a lot, so the target is judged on several."""
    assert bench.icons
    random, files = Random("trademark paper"), icon_files(bench.icons, held_out=True)
    draws = [
        {
            file.stem: press(random, cut([icon(file)]), CLEAN, colour=-1).image
            for file in random.sample(files, 50)
        }
        for _ in range(DRAWS)
    ]
    yield share(
        "marks of one segment", (feature_vector(pattern(scan, 100, 0))[4] == 1 for scan in draws[0].values())
    )
    for length, count in product((9, 7), (34, 40, 50)):
        answers = _answers(bench, dict(list(draws[0].items())[:count]), length)
        for threshold, verdict in product((0.9, 0.5, None), VERDICTS):
            outcomes = (_verdict(candidates, name, threshold) == verdict for name, candidates in answers)
            yield share(f"{count} marks, {length} features, threshold {threshold}: {verdict}", outcomes)
    correct = [
        [_verdict(found, name, None) == "correct" for name, found in _answers(bench, scans, 9)]
        for scans in draws
    ]
    for number, outcomes_of_draw in enumerate(correct, 1):
        yield share(f"50 marks, 9 features, no threshold: correct in draw {number}", outcomes_of_draw)
    yield share("the same over all draws", np.ravel(correct), at_least=88)
    ours = (
        found and found[0].name == name for scans in draws for name, found in _identify(bench, scans, None)
    )
    yield share("the default model on those: top-1", ours)
