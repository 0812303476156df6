"""The pages in Chromium. With SCREENSHOTS set to a folder, each one is saved there."""

import json
import os
import random
from datetime import UTC, datetime, timedelta

import pytest
from conftest import BINARY, ROOT
from playwright.sync_api import expect

PAGES = {
    "Overview": "",
    "Issues": "issues",
    "Waiting on us": "waiting",
    "Unexplained": "unexplained",
    "Playground": "playground",
}
UNKNOWN = "ERROR failed to attach volume pvc-{}: storage class has no provisioner"


def history():
    """Half a year of issues, drawn from the labelled reports, with one failure that rises and one that is unknown."""
    reports = [json.loads(line) for line in (ROOT / "tests/fixtures/reports.jsonl").read_text().splitlines()]
    draw, end = random.Random(1), datetime(2026, 12, 1, tzinfo=UTC)
    dated = [(draw.uniform(0, 180), report) for report in draw.choices(reports, range(len(reports)), k=240)]
    dated += [(day, {"title": "No workers", "body": (ROOT / "examples/no-workers.md").read_text()}) for day in range(9)]
    dated += [(day, {"title": "Volume <b>stuck</b>", "body": UNKNOWN.format(day)}) for day in range(2, 12)]
    for number, (days, report) in enumerate(sorted(dated, key=lambda pair: -pair[0]), 1):
        created = (end - timedelta(days)).isoformat()
        issue = {"number": number, "title": report["title"], "body": report["body"], "created_at": created}
        yield issue | {"answered": draw.random() < 0.93}


@pytest.fixture
def site(start, tmp_path):
    (tmp_path / "history.jsonl").write_text("".join(json.dumps(issue) + "\n" for issue in history()))
    return start(BINARY, "backtest", "history.jsonl", "--open").until("The pages are at").split()[4]


def save(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


def test_every_page_fits_a_desk_and_a_phone_in_light_and_dark(site, browser):
    backgrounds = set()
    for scheme, width in [("light", 1080), ("dark", 360)]:
        page = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": 860})
        complaints = []
        page.on("console", complaints.append)
        page.goto(site)
        for title, path in PAGES.items():
            page.get_by_role("navigation").get_by_role("link", name=title).click()
            expect(page.locator("[aria-current=page]")).to_have_text(title)
            assert page.locator("html").evaluate("html => html.scrollWidth") <= width
            save(page, f"{path or 'overview'}-{scheme}")
        backgrounds.add(page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor"))
        assert [message.text for message in complaints if "Content Security Policy" in message.text] == []
    assert len(backgrounds) == 2


def test_a_suggestion_is_tried_by_keyboard(site, browser):
    page = browser.new_page(viewport={"width": 1080, "height": 1000})
    page.goto(site)
    expect(page.get_by_text("in 4 weeks, up from").first).to_be_visible()
    for key in ["Tab"] * 5 + ["Enter"]:
        page.keyboard.press(key)
    card = page.locator(".card", has_text="has no provisioner")
    expect(card).to_contain_text("Volume <b>stuck</b>")
    card.get_by_role("button").press("Enter")
    expect(page.locator("mark")).to_contain_text("has no provisioner")
    expect(page.get_by_role("textbox", name="Title")).to_have_value("Volume <b>stuck</b>")
    expect(page.locator(".comment")).to_contain_text("What to try")

    page.get_by_role("textbox", name="Report").fill((ROOT / "examples/no-workers.md").read_text())
    page.get_by_role("button", name="Diagnose").press("Enter")
    expect(page.locator(".comment")).to_contain_text("Bugzilla 1779866")
    save(page, "playground-filled")
    page.get_by_label("Rules").fill("disabel = []")
    page.get_by_role("button", name="Diagnose").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("did you mean `disable`?")


def test_lists_have_pages_and_every_failure_leads_to_its_issues(site, browser):
    page = browser.new_page()
    page.goto(f"{site}issues")
    first = page.locator("tbody tr").first.inner_text()
    page.get_by_role("link", name="Next page").click()
    assert page.locator("tbody tr").first.inner_text() != first

    page.goto(site)
    page.get_by_label("Period").select_option("4")
    page.get_by_role("button", name="Show").click()
    count = page.locator(".failures .number a").first
    expected = int(count.inner_text())
    count.click()
    expect(page.locator("tbody tr")).to_have_count(expected)


def test_the_playground_takes_a_large_log_and_survives_going_back(site, browser):
    page = browser.new_page(viewport={"width": 360, "height": 800})
    page.goto(f"{site}playground")
    rule = f"[[signatures]]\nid = '{'x' * 90}'\ntitle = 'Jam'\nany = ['the feeder has jammed']\nexamples = ['other']"
    page.get_by_label("Rules").fill(rule)
    log = "INFO a page was printed, and all is well with it\n" * 38_000 + "ERROR the feeder has jammed\n"
    page.get_by_role("textbox", name="Report").evaluate("(box, log) => { box.value = log }", log)
    page.get_by_role("button", name="Diagnose").click()
    expect(page.get_by_role("alert")).to_contain_text("does not match its example")
    expect(page.locator("mark")).to_have_text("ERROR the feeder has jammed")
    assert page.locator("html").evaluate("html => html.scrollHeight") < 3000
    assert page.locator("html").evaluate("html => html.scrollWidth") <= 360

    page.get_by_role("textbox", name="Report").evaluate("box => { box.value = 'Hello' }")
    page.get_by_role("button", name="Diagnose").click()
    expect(page.get_by_text("would say nothing, because")).to_be_visible()
    page.get_by_role("link", name="Overview").click()
    page.go_back()
    expect(page.get_by_label("Rules")).to_have_value(rule)


def test_a_file_without_dates_gets_no_chart_and_nothing_rises(start, tmp_path, browser):
    undated = [{"title": issue["title"], "body": issue["body"]} for issue in history()]
    (tmp_path / "undated.json").write_text(json.dumps(undated))
    page = browser.new_page()
    page.goto(start(BINARY, "backtest", "undated.json", "--open").until("The pages are at").split()[4])
    expect(page.get_by_text("This history has no dates")).to_be_visible()
    expect(page.locator("svg")).to_have_count(0)
    expect(page.get_by_text("Rising")).to_have_count(0)
