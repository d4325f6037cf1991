"""The review desk and the report, in real Chromium. SCREENSHOTS names a folder to keep pictures in."""

import csv
import io
import json
import os
import shutil
import ssl
from pathlib import Path

import cv2
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from support import run, scan_file, serving, template_file
from test_server import tls_options

from runtime import Recognizer

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
MARKUP = "</script><img src=x onerror=alert(1)> & co"
LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 844}
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser
        browser.close()


@pytest.fixture
def tab(browser):
    """It fails the test if a script fails, or if anything is loaded from elsewhere."""
    tab, errors, requested = browser.new_page(viewport=LAPTOP, ignore_https_errors=True), [], []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
    tab.on("request", lambda sent: requested.append(sent.url))
    yield tab
    home = tab.url
    tab.close()
    assert not errors
    assert all(url.startswith((home, "data:", "blob:")) for url in requested)


@pytest.fixture(scope="module")
def desk(sample_gallery, tmp_path_factory):
    """A client of a server that wants a key from everyone, over TLS."""
    folder = tmp_path_factory.mktemp("desk")
    gallery, tls = shutil.copy(sample_gallery, folder), tls_options(folder)
    options = *tls, "--key-file", f"{gallery}.key", "--max-body-mb", 1
    with serving(gallery, *options, verify=ssl.create_default_context(cafile=tls[1])) as (_, client):
        client.keys = {
            kind: Path(f"{gallery}.{kind}").read_text().strip()
            for kind in ("key", "reviewer-key", "admin-key")
        }
        yield client


def enter(tab, desk, kind):
    tab.goto(f"{desk.base_url}#key={desk.keys[kind]}")
    expect(tab.locator("#drop")).to_be_visible()
    assert "key" not in tab.url


def look(tab, name):
    """Nothing may be wider than a phone."""
    for screen, size in (("phone", PHONE), ("laptop", LAPTOP)):
        tab.set_viewport_size(size)
        assert tab.evaluate("document.documentElement.scrollWidth") <= size["width"]
        if folder := os.environ.get("SCREENSHOTS"):
            tab.screenshot(path=f"{folder}/{name}-{screen}.png", full_page=screen == "phone")


def press(tab, label):
    tab.get_by_role("button", name=label, exact=True).click()


def downloaded(tab, kind):
    with tab.expect_download() as download:
        press(tab, f"Download {kind}")
    text = Path(download.value.path()).read_text("utf-8-sig")
    return json.loads(text) if kind == "JSON" else list(csv.DictReader(io.StringIO(text)))


def drag(tab, selector, start, end):
    """Between two points, given in shares of an element."""
    tab.locator(selector).scroll_into_view_if_needed()
    box = tab.locator(selector).bounding_box()
    for (x, y), action in ((start, tab.mouse.down), (end, tab.mouse.up)):
        tab.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=2)
        action()


def test_a_reviewer_works_through_a_dropped_folder(tab, desk, tmp_path):
    folder = tmp_path / "post"
    (folder / "monday").mkdir(parents=True)
    for name, sample in {
        "a": "received",
        "b": "forged",
        "monday/c": "forged",
        "d": "stranger",
        "e": "page",
    }.items():
        shutil.copy(scan_file(sample), folder / f"{name}.jpg")
    for name, size in {"huge.png": 2 << 20, "broken.pdf": 9, "notes.txt": 9, ".DS_Store": 9}.items():
        (folder / name).write_bytes(b"x" * size)
    enter(tab, desk, "reviewer-key")
    expect(tab.locator("#tabs")).to_be_hidden()
    look(tab, "empty")
    tab.route("**/v1/identify*", lambda route: route.abort(), times=1)
    session, data = (
        tab.context.new_cdp_session(tab),
        {"items": [], "files": [str(folder)], "dragOperationsMask": 1},
    )
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 150, "data": data})
    counts, progress = tab.locator(".counts button:visible"), tab.locator(".progress")
    expect(progress).to_contain_text("7 files")
    expect(tab.locator("#drop")).to_contain_text("Passed over 1 file")
    expect(tab.locator(".rows li", has_text="could not be reached")).to_have_count(1)
    expect(tab.locator(".rows li", has_text="huge.png")).to_contain_text("limit of 1 MB")
    press(tab, "Try the failed again")
    expect(counts).to_have_text(["8 all", "2 review", "2 failed", "1 unknown", "3 match"])
    expect(tab.locator(".rows .badge").first).to_have_text("review")

    expect(tab.locator(".panes figcaption")).to_contain_text(["Impression", "Template: ", "Overlay"])
    expect(tab.locator(".close-up").first).to_be_visible()
    look(tab, "review")
    tab.keyboard.press("m")
    zooms = tab.locator(".layer").evaluate_all("layers => layers.map(layer => layer.style.cssText)")
    assert len(zooms) == 3 and len(set(zooms)) == 1 and "width: 100%" not in zooms[0]
    look(tab, "zoomed")
    for key in "aaur":  # The second verdict is taken back, and given again.
        tab.keyboard.press(key)
    expect(progress).to_contain_text("every review has a verdict")

    tab.reload()
    expect(counts).to_have_text(["8 all", "2 review", "2 failed", "1 unknown", "3 match"])
    expect(tab.locator(".pane")).to_have_count(3)
    rows = [row for row in downloaded(tab, "CSV") if row["verdict"]]
    assert sorted(row["verdict"] for row in rows) == ["accepted", "rejected"]
    assert {row["file"] for row in rows} == {"post/b.jpg", "post/monday/c.jpg"}
    results = downloaded(tab, "JSON")
    assert len(results) == 7 and "data:" not in json.dumps(results)
    assert sum(bool(seal["verdict"]) for result in results for seal in result["seals"]) == 2
    expect(tab.get_by_role("button", name="Add to")).to_have_count(0)

    press(tab, "3 match")
    expect(tab.locator(".rows li")).to_have_count(3)
    expect(tab.locator(".pane")).to_have_count(3)
    expect(tab.locator(".region")).to_have_count(0)
    press(tab, "1 unknown")
    expect(tab.locator(".alone img")).to_be_visible()
    expect(tab.locator(".pane")).to_have_count(0)
    look(tab, "unknown")
    tab.once("dialog", lambda dialog: dialog.accept())
    press(tab, "Clear")
    expect(tab.locator("#review")).to_be_hidden()
    assert tab.evaluate("localStorage.length") == 0


def test_the_client_key_shows_the_scan_and_no_template(tab, desk):
    tab.goto(str(desk.base_url))
    expect(tab.locator("#locked")).to_be_visible()
    tab.fill("#key", "not the key")
    press(tab, "Unlock")
    expect(tab.locator("#access .error")).to_contain_text("not a key")
    tab.fill("#key", desk.keys["key"])
    press(tab, "Unlock")
    expect(tab.locator("#drop")).to_be_visible()
    tab.set_input_files("#scan", scan_file("page"))
    expect(tab.locator(".sheet .box.match")).to_have_count(2)
    expect(tab.locator(".pane")).to_have_count(0)
    look(tab, "client")
    tab.fill("#key", desk.keys["reviewer-key"])
    press(tab, "Unlock")
    expect(tab.locator(".pane")).to_have_count(3)
    press(tab, "Lock")
    expect(tab.locator("#locked")).to_be_visible()
    expect(tab.locator(".pane")).to_have_count(0)


def test_an_admin_enrolls_from_a_document_and_manages_seals(tab, desk, tmp_path):
    pages = [Image.new("RGB", (1240, 1754), "white"), Image.open(scan_file("page"))]
    pages[0].paste(Image.open(scan_file("stranger")).resize((310, 310)), (620, 877))
    pages[1].save(tmp_path / "letter.pdf", append_images=pages[:1], resolution=150)
    outcome, seals = tab.locator("#enroll .status"), tab.locator("#seals summary")
    enter(tab, desk, "admin-key")
    press(tab, "Gallery")
    tab.set_input_files("#template", scan_file("received"))
    expect(tab.locator("#name")).to_have_value("received")
    tab.set_input_files("#template", tmp_path / "letter.pdf")
    expect(tab.locator("#name")).to_have_value("letter")
    press(tab, "Enroll")
    expect(outcome).to_contain_text("Pick a seal")
    press(tab, "Next")
    expect(tab.locator("#picker .sheet img")).to_have_attribute("alt", "page 2")
    drag(tab, "#picker .sheet", (0.49, 0.49), (0.76, 0.69))
    drag(tab, "#picker .cut", (0.4, 0.45), (0.6, 0.55))
    tab.fill("#name", "..")
    look(tab, "enroll")
    press(tab, "Enroll")
    expect(outcome).to_contain_text("Enrolled ..")
    (seal,) = desk.post("/v1/identify?evidence=true", content=scan_file("stranger").read_bytes()).json()[
        "seals"
    ]
    assert seal["candidates"][0]["name"] == ".." and len(seal["evidence"]["ignored"]) == 1

    press(tab, "Previous")
    press(tab, "Found seal 2")
    tab.fill("#name", "..")
    press(tab, "Enroll")
    press(tab, "Add this one to it")
    expect(tab.get_by_role("button", name="Enroll anyway")).to_be_visible()
    press(tab, "Enroll")
    tab.once("dialog", lambda dialog: dialog.accept() if "Erase the 1 impression" in dialog.message else None)
    press(tab, "Replace…")
    expect(outcome).to_contain_text("Erased its 1 earlier impression")

    tab.fill("#search", "..")
    expect(seals).to_have_text([".."])
    seals.click()
    expect(tab.locator("#seals img")).to_have_count(1)
    tab.once("dialog", lambda dialog: dialog.accept("received"))
    press(tab, "Rename")
    expect(tab.locator("#seals .error")).to_contain_text("already enrolled")
    look(tab, "gallery")
    tab.once("dialog", lambda dialog: dialog.accept(f"..{MARKUP}"))
    press(tab, "Rename")
    expect(seals).to_have_text([f"..{MARKUP}"])
    seals.click()
    tab.once("dialog", lambda dialog: dialog.accept())
    press(tab, "Remove seal")
    expect(seals).to_have_count(0)


def test_an_admin_adds_an_accepted_impression_and_removes_it(tab, desk):
    enter(tab, desk, "admin-key")
    tab.set_input_files("#scan", scan_file("oval-chop"))
    expect(tab.locator(".pane")).to_have_count(3)
    tab.keyboard.press("a")
    tab.reload()  # The file itself must outlive it.
    press(tab, "Add to oval-chop")
    expect(tab.locator(".verdict .status")).to_contain_text("Added an impression to oval-chop")
    press(tab, "Gallery")
    tab.click("text=oval-chop (2)")
    tab.once("dialog", lambda dialog: dialog.accept())
    tab.get_by_role("button", name="Remove impression").last.click()
    expect(tab.locator("#seals img")).to_have_count(1)
    assert desk.get("/v1/seals/oval-chop").json()["impressions"] == 1


def test_the_report_is_private_and_self_contained_and_keeps_verdicts(gallery, tab, tmp_path):
    with Recognizer(gallery, "cpu") as recognizer:
        recognizer.rename("office-stamp", MARKUP)
        recognizer.enroll("=1+1", cv2.imread(str(template_file("received")))[1:])
    report = tmp_path / "report.html"
    files = scan_file("received"), scan_file("page"), scan_file("forged"), tmp_path / "<b>.png"
    printed = run("identify", gallery, *files, "--report", report, "--csv").stdout.removeprefix("\ufeff")
    assert report.stat().st_mode & 0o777 == 0o600
    tab.goto(report.as_uri())
    expect(tab.locator(".counts button:visible")).to_have_text(
        ["5 all", "2 review", "1 failed", "0 unknown", "2 match"]
    )
    expect(tab.locator(".rows small", has_text=MARKUP)).to_have_count(1)
    expect(tab.locator(".rows li", has_text="failed")).to_contain_text("<b>.png")
    names = tab.locator(".panes figcaption", has_text="Template").all_inner_texts()
    assert sorted(names) == ["Template: =1+1", "Template: received"]
    assert tab.evaluate("Promise.all([...document.images].map(image => image.decode()))")
    look(tab, "report")
    tab.get_by_role("button", name="Accept as =1+1").click()
    tab.reload()

    def numbers_alike(cell):
        return cell.removesuffix(".0")

    rows = downloaded(tab, "CSV")
    assert (rows[0]["verdict"], rows[0]["verdict_name"]) == ("accepted", "'=1+1")
    for row, expected in zip(rows, csv.DictReader(io.StringIO(printed)), strict=True):
        assert [row[column] for column in expected] == list(map(numbers_alike, expected.values()))
