"""The review page and the report, in real Chromium. SCREENSHOTS names a folder to keep pictures in."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support import run, scan_file, serving

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
MARKUP = "<img src=x onerror=alert(1)> & co"
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")


@pytest.fixture
def tab(request):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        tab, errors = browser.new_page(viewport={"width": 1280, "height": 900}), []
        tab.requested = []
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("request", lambda sent: tab.requested.append(sent.url))
        yield tab
        if folder := os.environ.get("SCREENSHOTS"):
            tab.screenshot(path=f"{folder}/{request.node.name}.png", full_page=True)
        browser.close()
    assert not errors


def test_reviewing_and_managing_seals(gallery, tab):
    with serving(gallery) as (_, client):
        tab.goto(str(client.base_url))
        tab.set_input_files("#scan", scan_file("received"))
        expect(tab.locator("#results h3")).to_have_text("1. match received")
        expect(tab.locator("#results img")).to_have_count(0)
        tab.fill("#key", "not the key")
        tab.click("text=Unlock")
        expect(tab.locator("#message")).to_contain_text("admin key")

        tab.goto(f"{client.base_url}#key={client.headers['Authorization'].split()[1]}")
        expect(tab.locator("#seals li")).to_have_count(5)
        assert "key" not in tab.url
        tab.set_input_files("#template", scan_file("stranger"))
        tab.fill("#name", MARKUP)
        tab.click("#enroll button")
        expect(tab.locator("#seals li")).to_have_count(6)
        tab.fill("#search", "onerror")
        expect(tab.locator("#seals summary")).to_have_text([MARKUP])
        tab.click("#seals summary")
        expect(tab.locator("#seals img")).to_have_count(1)
        tab.once("dialog", lambda dialog: dialog.accept("onerror 2"))
        tab.click("#seals >> text=Rename")
        expect(tab.locator("#seals summary")).to_have_text(["onerror 2"])
        tab.click("#seals summary")
        tab.once("dialog", lambda dialog: dialog.accept())
        tab.click("#seals >> text=Remove")
        expect(tab.locator("#seals li")).to_have_count(0)
        tab.fill("#search", "")

        tab.set_input_files("#scan", scan_file("page"))
        expect(tab.locator("#results .box.match")).to_have_count(2)
        drop = """bytes => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], "forged.jpg"));
            return transfer;
        }"""
        tab.dispatch_event(
            "#drop",
            "drop",
            {"dataTransfer": tab.evaluate_handle(drop, list(scan_file("forged").read_bytes()))},
        )
        forged = tab.locator("section", has_text="forged.jpg")
        expect(forged.locator(".badge")).to_have_text("review")
        expect(forged.locator(".region").first).to_be_visible()
        forged.locator("input[type=range]").fill("0.5")
        expect(forged.locator(".over")).to_have_css("opacity", "0.5")
        assert all(url.startswith((str(client.base_url), "data:")) for url in tab.requested)


def test_the_report_is_private_and_self_contained(gallery, tab, tmp_path):
    run("rename", gallery, "office-stamp", MARKUP)
    report = tmp_path / "report.html"
    run("identify", gallery, scan_file("page"), scan_file("forged"), tmp_path / "<b>.png", "--report", report)
    assert report.stat().st_mode & 0o777 == 0o600
    tab.goto(report.as_uri())
    expect(tab.locator("h3", has_text=MARKUP)).to_have_count(1)
    expect(tab.locator("h2").last).to_contain_text("<b>.png")
    expect(tab.locator(".box")).to_have_count(3)
    assert tab.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 11
    assert all(url == report.as_uri() or url.startswith("data:") for url in tab.requested)
