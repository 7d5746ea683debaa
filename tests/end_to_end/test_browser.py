"""One machine, as its user sees it in a browser. Set SCREENSHOTS to a folder to keep the pages."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import TimeoutError as BrowserTimeout
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.slow

OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


def log_in(browser, login, prefect, mlflow):
    """A page on which the login was typed into Prefect's form, and into the browser's prompt for MLflow."""
    user, _, password = login.partition(":")
    prompt = {"username": user, "password": password, "origin": mlflow}
    page = browser.new_page(viewport={"width": 1400, "height": 1400}, http_credentials=prompt)
    page.set_default_timeout(60_000)
    page.goto(prefect)
    page.locator("input[type=password]").fill(login)
    keep(page, "login")
    page.keyboard.press("Enter")
    expect(page.locator("input[type=password]")).to_have_count(0)
    return page


def keep(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def addresses(process):
    """Prefect's and MLflow's, once both answer, and the login that the command points to."""
    lines = []
    while not lines or "Ctrl-C" not in lines[-1]:
        lines.append(process.stderr.readline())
        assert lines[-1], lines
    said = "".join(lines)
    login = subprocess.check_output(re.search(r"run: (cat .*)", said)[1], shell=True, text=True).strip()
    assert login.partition(":")[2] not in said
    return *re.findall(r"http://[\d.:]+", said), login


def stop(terminal, process, family):
    children = family(process.pid)
    assert children.listening() == {"127.0.0.1"}
    process.terminate()
    terminal.finish(process)
    assert not children.survivors()


def expect_report(view):
    pictures = view.locator("img[src^='data:image/svg']")
    expect(view.get_by_text("Learning curves")).to_be_visible()
    expect(pictures).to_have_count(9)
    assert all(
        pictures.evaluate_all("images => Promise.all(images.map(i => i.decode().then(() => i.naturalWidth)))")
    )
    expect(view.get_by_text(re.compile("Training nodes by class")).first).to_contain_text("'<b>x</b>'")
    expect(view.get_by_text(re.compile("Training nodes by class")).first).to_contain_text("'a|*b*'")


def submit(page, seeds):
    """On a busy machine a click can go unanswered, so click again as a user would."""
    for _ in range(4):
        with suppress(BrowserTimeout):
            page.locator("input[type=number]").first.fill(seeds)
            keep(page, "form")
            with page.expect_request("**/create_flow_run", timeout=20_000):
                page.get_by_role("button", name="Submit").click()
            return
    pytest.fail("the form started no run")


def test_a_run_shows_in_both_uis_and_the_form_starts_another(terminal, browser, family):
    terminal.write_tables()
    (terminal.folder / "job.yaml").write_text(
        "{edges: edges.csv, nodes: nodes.csv, label: topic, name: topics, "
        "model: gmnn, seeds: 2, set: {epochs: 30}}"
    )
    ui = terminal.start("ui")
    prefect, mlflow, login = addresses(ui)
    assert "is running in this workspace" in terminal.refusal("ui")
    assert httpx.get(f"{prefect}/api/health", headers={"Host": "rebound.example"}).status_code == 400
    report = terminal.json("run", "job.yaml")["report"]

    page = log_in(browser, login, prefect, mlflow)
    page.goto(report)
    expect_report(page)
    keep(page, "report in Prefect")
    names = "Run in Prefect", "Run in MLflow", "Version in the registry"
    links = {name: page.locator("p > a", has_text=name).get_attribute("href") for name in names}
    page.goto(links["Run in Prefect"])
    expect(page.get_by_text("check workers").first).to_be_visible()
    expect(page.locator("canvas").first).to_be_visible()
    keep(page, "run")
    assert links["Run in MLflow"].startswith(mlflow)
    page.goto(links["Run in MLflow"])
    expect(page.get_by_role("link", name="Run in Prefect")).to_have_attribute("href", links["Run in Prefect"])
    keep(page, "run in MLflow")
    page.goto(page.get_by_role("link", name="Report", exact=True).get_attribute("href"))
    expect_report(page.frame_locator("iframe").first)
    keep(page, "report in MLflow")
    page.goto(links["Version in the registry"])
    expect(page.get_by_text("@ champion").first).to_be_visible()
    keep(page, "registry")
    stop(terminal, ui, family)

    serve = terminal.start("serve")
    form = terminal.json("deploy", "job.yaml", "--cron", "0 3 29 2 *")["url"].removeprefix(prefect)
    assert addresses(serve) == (prefect, mlflow, login)
    page.goto(f"{prefect}{form}/run")
    expect(page.get_by_text("How many times each recipe is trained.")).to_be_visible()
    submit(page, seeds="3")
    query = "select state_name from flow_run where deployment_id is not null and end_time is not null"
    assert terminal.wait_until(lambda: terminal.rows("prefect", query)) == [("Completed",)]
    assert terminal.rows(
        "mlflow", "select value from model_version_tags where key = 'gcnflow.seeds' order by version"
    ) == [("2",), ("3",)]
    stop(terminal, serve, family)
    password = login.partition(":")[2].encode()
    files = [path for path in terminal.home.rglob("*") if path.is_file()]
    assert [path.name for path in files if password in path.read_bytes()] == ["login"]
