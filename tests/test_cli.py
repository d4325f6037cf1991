"""The `sealmatch` command, as a real process."""

import csv
import io
import json
import os
import shutil
import xml.dom.minidom

from support import NAMES, run, scan_file, template_file

from runtime.samples import SAMPLES


def records(process):
    return [json.loads(line) for line in process.stdout.splitlines()]


def test_demo_shows_every_decision():
    demo = run("demo")
    assert demo.returncode == 0
    assert all(word in demo.stdout for word in ("match", "review", "unknown", *NAMES))


def test_enroll_names_by_file_or_folder_and_goes_on_past_a_bad_file(tmp_path):
    seals, gallery = tmp_path / "seals", tmp_path / "seals.db"
    (seals / "oval").mkdir(parents=True)
    shutil.copy(template_file("oval-chop"), seals / "oval" / "1.png")
    shutil.copy(scan_file("oval-chop"), seals / "oval" / "2.JPG")
    shutil.copy(template_file("received"), seals / "acme.inc.png")
    for name in ("broken.png", "._acme.png", "Thumbs.db"):
        (seals / name).write_text("not an image")
    first = run("enroll", gallery, seals)
    skipped, broken = first.stderr.splitlines()
    assert first.returncode == 1 and "skipped 2" in skipped and "broken.png: not a readable image" in broken
    (seals / "broken.png").unlink()
    again = run("enroll", gallery, seals)
    assert (again.returncode, again.stdout) == (0, "enrolled 0 new impressions\n")
    taken = run("enroll", gallery, template_file("name-chop"), "--name", "oval")
    assert taken.returncode == 1 and "--add or --replace" in taken.stderr
    assert records(run("list", gallery, "--json")) == [
        {"name": "acme.inc", "impressions": 1},
        {"name": "oval", "impressions": 2},
    ]
    assert run("enroll", gallery, template_file("name-chop"), "--name", "oval", "--replace").returncode == 0
    assert (
        run("rename", gallery, "oval", "chop").returncode
        == run("backup", gallery, tmp_path / "copy.db").returncode
        == 0
    )
    assert run("list", tmp_path / "copy.db").stdout == "acme.inc  (1)\nchop  (1)\n"
    assert records(run("log", gallery, "--json"))[-1]["new_name"] == "chop"


def test_identify_prints_the_python_result_and_names_each_bad_file(sample_gallery, recognizer, tmp_path):
    cut = tmp_path / "cut.jpg"
    cut.write_bytes(scan_file("received").read_bytes()[:5000])
    files = [cut, scan_file("received"), tmp_path / "absent.png"]
    process = run("identify", sample_gallery, *files, "--json")
    assert process.returncode == 1
    assert records(process) == [result.to_dict() for result in recognizer.identify_many(files)]
    assert [line.split(": ")[1] for line in process.stderr.splitlines()] == [str(files[0]), str(files[2])]


def test_a_missing_gallery_is_one_line_and_is_not_created(tmp_path):
    for arguments in (["identify", scan_file("received")], ["list"], ["remove", "x"]):
        process = run(arguments[0], tmp_path / "typo.db", *arguments[1:])
        assert (process.returncode, process.stdout, process.stderr.count("\n")) == (1, "", 1)
        assert "typo.db: no such gallery" in process.stderr
    assert not any(tmp_path.iterdir())


def test_verify_and_compare_exit_0_only_for_the_genuine_seal(sample_gallery):
    for scan, status in (("chinese-company", 0), ("forged", 1)):
        assert run("verify", sample_gallery, "chinese-company", scan_file(scan)).returncode == status
        assert run("compare", template_file("chinese-company"), scan_file(scan)).returncode == status
    assert "not enrolled" in run("verify", sample_gallery, "nobody", scan_file("forged")).stderr


def test_impressions_are_listed_removed_and_restored(gallery, tmp_path):
    assert run("backup", gallery, tmp_path / "backup.db").returncode == 0
    adding = "enroll", gallery, scan_file("stranger"), "--name", "received", "--add"
    refused = run(*adding)
    assert refused.returncode == 1 and "--force" in refused.stderr
    assert run(*adding, "--force", "--ignore", "90,90,110,100").returncode == 0
    first, second = records(run("list", gallery, "received", "--json"))
    assert (len(first["ignored"]), len(second["ignored"])) == (0, 1)
    assert run("remove", gallery, "received", "--impression", first["id"]).returncode == 0
    both = run("verify", gallery, "received", scan_file("stranger"), "--also", "oval-chop")
    assert both.returncode == 1 and both.stdout.endswith("NOT verified: oval-chop\n")
    assert run("restore", gallery, tmp_path / "backup.db").returncode == 0
    assert records(run("list", gallery, "received", "--json")) == [first]


def test_csv_keeps_names_as_text(gallery):
    names = dict(zip(NAMES, ["=1+1", "007", 'a,"b"', "3 Mar", "公章 7"], strict=True))
    for old, new in names.items():
        run("rename", gallery, old, new)
    output = run("identify", gallery, *map(scan_file, NAMES), "--csv").stdout
    assert output.startswith("\ufefffile,")
    assert [row["name"] for row in csv.DictReader(io.StringIO(output))] == [
        "'=1+1",
        "'007",
        'a,"b"',
        "'3 Mar",
        "公章 7",
    ]


def test_a_report_never_overwrites_a_scan(sample_gallery, tmp_path):
    scan = shutil.copy(scan_file("received"), tmp_path)
    assert run("identify", sample_gallery, "--report", scan, scan_file("forged")).returncode == 1
    assert (tmp_path / "received.jpg").read_bytes() == scan_file("received").read_bytes()


def test_evaluate_counts_and_plots(gallery, tmp_path):
    scans = shutil.copytree(SAMPLES / "scans", tmp_path / "scans", ignore=shutil.ignore_patterns("page.*"))
    (scans / "received.jpg").rename(
        scans / "oval-chop.png"
    )  # a wrong label, which must show as a false match
    (summary,) = records(run("evaluate", gallery, scans, "--json", "--plots", tmp_path / "plots"))
    assert (summary["scans"], summary["strangers"], summary["top1"]) == (7, 2, 0.8)
    assert (summary["false_match_rate"], summary["review_rate"]) == (1 / 7, 1 / 7)
    refitted = run(
        "identify", gallery, scans / "oval-chop.png", "--json", "--threshold", summary["threshold"]
    )
    assert records(refitted)[0]["seals"][0]["decision"] == "review"
    for plot in ("confusion.svg", "per-seal.svg"):
        assert "oval-chop" in xml.dom.minidom.parse(str(tmp_path / "plots" / plot)).toxml()


def test_doctor_checks_the_cpu_and_accounts_for_each_gpu_back_end():
    doctor = run("doctor")
    assert doctor.returncode == 0
    assert all(f"\n{start}" in doctor.stdout for start in ("cpu: ok", "cuda", "tensorrt"))


def test_one_scan_starts_no_other_python(sample_gallery):
    process = run(
        "identify", sample_gallery, scan_file("forged"), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert "review" in process.stdout and process.stderr.count("| site\n") == 1
