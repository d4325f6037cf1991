"""Commands that read scans."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import closing, nullcontext
from dataclasses import replace
from typing import Any

from runtime.cli import output
from runtime.cli.arguments import engine_settings
from runtime.errors import InputError
from runtime.recognizer import Recognizer
from runtime.reporting import report
from runtime.results import Result
from runtime.samples import SAMPLES, TEMPLATES

FEWEST_FOR_PROCESSES = 32  # Fewer files are done before worker processes pay.


def open_recognizer(gallery: str | None, options: Namespace) -> Recognizer:
    recognizer = Recognizer(
        gallery, threads=options.threads, progress=output.progress, **engine_settings(options)
    )
    if options.device == "auto" and recognizer.device != "cpu":
        output.say(f"sealmatch: running on {recognizer.device}", sys.stderr)
    return recognizer


def _asked(options: Namespace) -> dict[str, Any]:
    """What the output options ask of each result."""
    return {"evidence": bool(options.report), "all_marks": options.all_marks, "read": options.read}


def _show(results: Iterable[Result], files: list[str], options: Namespace) -> int:
    """Print results as they come. The status is 1 if any was unreadable or not verified."""
    status = 0
    if options.report and options.report.suffix.lower() not in (".html", ".htm"):
        # `--report scans/*.png` would otherwise overwrite the first scan.
        raise InputError(f"{options.report}: a report's name must end in .html")
    with report.open_report(options.report) if options.report else nullcontext() as page:
        show = (
            output.print_json
            if options.json
            else output.csv_printer()
            if options.csv
            else output.table_printer(files)
        )
        for result in output.progress(results, "reading", len(files)):
            show(result)
            if page:
                page.write(report.render(result))
            if result.error:
                output.complain(f"{result.file}: {result.error}")
            status |= bool(result.error) or result.verified is False
    return status


def identify(options: Namespace) -> int:
    files = output.listed_files(options.paths)
    asked = {"mode": options.mode, **_asked(options)}
    if len(files) >= FEWEST_FOR_PROCESSES:
        from runtime.cli import workers

        if workers.process_count(options.threads, options.device) > 1:
            settings = engine_settings(options) | {"progress": output.progress}
            results = workers.identify_files(options.gallery, files, options.threads, settings, **asked)
            with closing(results):
                return _show(results, files, options)
    with open_recognizer(options.gallery, options) as recognizer:
        return _show(recognizer.identify_many(files, **asked), files, options)


def _verdict(result: Result, options: Namespace) -> int:
    status = _show([result], [options.path], options)
    if not (options.json or options.csv):
        failed = f": {', '.join(result.unverified)}" if getattr(options, "also", None) else ""
        output.say("verified" if result else f"NOT verified{failed}")
    return status


def verify(options: Namespace) -> int:
    with open_recognizer(options.gallery, options) as recognizer:
        (result,) = recognizer.identify_many(
            [options.path], claim=options.name, also=options.also, mode=options.mode, **_asked(options)
        )
    return _verdict(result, options)


def compare(options: Namespace) -> int:
    with open_recognizer(None, options) as recognizer:
        result = recognizer.compare(options.template, options.path, mode=options.mode, **_asked(options))
    return _verdict(result, options)


def demo(options: Namespace) -> int:
    with open_recognizer(None, options) as recognizer:
        for name, path in TEMPLATES.items():
            recognizer.enroll(name, path)
        output.say(f"Enrolled {', '.join(recognizer.names())}. The samples are in {SAMPLES}.", sys.stderr)
        paths = output.listed_files([str(SAMPLES / "scans")])
        files = [os.path.relpath(path, SAMPLES) for path in paths]
        found = recognizer.identify_many(paths, **_asked(options))
        results = [replace(result, file=file) for result, file in zip(found, files, strict=True)]
    return _show(results, files, options)


def group(options: Namespace) -> int:
    from runtime.grouping.page import summary

    with open_recognizer(options.gallery, options) as recognizer:
        files = output.listed_files(options.paths)
        grouping = recognizer.group(files, options.output, mode=options.mode, read=options.read)
    for file, error in grouping.errors.items():
        output.complain(f"{file}: {error}")
    output.say(f"{summary(grouping)}: see {options.output / 'index.html'}")
    return int(bool(grouping.errors))


def warmup(options: Namespace) -> None:
    if options.portable:
        from runtime.imaging.precompile import compile_portable

        compile_portable()
    with open_recognizer(None, options) as recognizer:
        recognizer.warm_up()
        output.say(f"ready on {recognizer.device}")


def evaluate(options: Namespace) -> int:
    from runtime.reporting import evaluation

    if options.plots:
        try:
            from runtime.reporting.plots import write_plots
        except ModuleNotFoundError:
            return output.complain("--plots needs the `plots` extra")
    if not 0 < options.false_match_rate < 1:
        raise InputError("the false-match rate is a share between 0 and 1, such as 0.003")
    labels = {file: name for name, files in output.named_files([options.folder]).items() for file in files}
    status, outcomes = 0, []
    with open_recognizer(options.gallery, options) as recognizer:
        enrolled = recognizer.names()
        for result in output.progress(
            recognizer.identify_many(labels, mode=options.mode), "reading", len(labels)
        ):
            if result.error:
                status = output.complain(f"{result.file}: {result.error}")
            else:
                outcomes.append(evaluation.outcome(labels[str(result.file)], enrolled, result.seals))
        if not outcomes:
            return status
        summary = evaluation.summarise(outcomes, options.false_match_rate, recognizer.threshold)
    for line in [json.dumps(vars(summary))] if options.json else summary.lines():
        output.say(line)
    if options.plots:
        write_plots(outcomes, options.plots)
    return status


def archive(options: Namespace) -> int:
    try:
        from runtime.cli.archive import identify_archive
    except ModuleNotFoundError as error:
        return output.complain(f"archive needs the `ray` extra ({error})")
    files = output.listed_files(options.paths)
    records = identify_archive(
        options.gallery, files, options.output, options.mode, options.workers, **engine_settings(options)
    )
    status = 0
    for record in output.progress(records, "reading", len(files)):
        if record["error"]:
            status = output.complain(f"{record['file']}: {record['error']}")
    return status
