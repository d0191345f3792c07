"""The auditor's page, as headless Chromium shows it."""

import html.parser
import json
import re
import shutil

import pytest
from evidence import session_of

HOSTILE = '</td><script>document.title="ran"</script><img src=x onerror=alert(1)>" onclick="x'


class Page(html.parser.HTMLParser):
    """The elements of a page, and the text of each section."""

    def __init__(self, source):
        super().__init__()
        self.elements, self.text, self.section = [], {}, "top"
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        self.section = dict(attributes)["id"] if tag == "section" else self.section

    def handle_data(self, data):
        self.text[self.section] = self.text.get(self.section, "") + data + " "


@pytest.fixture(scope="module")
def history(alice, bob):
    """The ID of a session of alice's with a hostile command and a flagged change."""
    project = alice.project()
    project.run("true", HOSTILE, check=True)
    session = session_of(project, "touch .envrc", "--snapshot")
    bob.project().run("true", "only-bob-ran-this", check=True)
    alice.sv("verify", check=True)
    return session


def report(user, *arguments):
    result = user.sv("audit", "report", "-o", "report.html", *arguments, check=True)
    return (user.home / "report.html").read_text(), result.stderr


def test_chromium_shows_the_whole_report_and_an_agents_text_stays_text(history, alice):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    report(alice)
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    page = Page(alice.call(*browser, "--dump-dom", f"file://{alice.home}/report.html", check=True).stdout)
    assert "sandvault audit report" in page.text["top"] and "The log is intact" in page.text["top"]
    assert "The sandbox held" in page.text["top"] and "home-read" in page.text["verify"]
    assert HOSTILE in page.text["sessions"] and history in page.text["sessions"]
    assert ".envrc" in page.text["flagged"] and "reported" in page.text["flagged"]
    assert not {tag for tag, _ in page.elements} & {"script", "img", "link", "iframe"}
    assert not [
        name for _, attributes in page.elements for name in attributes if name.startswith("on") or name == "src"
    ]
    targets = {"#" + attributes["id"] for _, attributes in page.elements if "id" in attributes}
    assert {attributes["href"] for _, attributes in page.elements if "href" in attributes} <= targets
    assert any(attributes.get("class") == "bar flagged" for _, attributes in page.elements)


def test_a_callers_report_has_only_their_own_sessions(history, alice, root):
    assert "only-bob-ran-this" not in report(alice)[0]
    assert "only-bob-ran-this" in report(root)[0]
    assert "only-bob-ran-this" not in report(root, "--user", "alice")[0]


def test_one_page_covers_several_bundles_and_names_the_broken_one(history, root, stranger):
    bundle = root.sv("audit", "export", check=True).stdout
    whole = stranger.write("whole.jsonl", bundle)
    broken = stranger.write("broken.jsonl", bundle.replace("only-bob-ran-this", "nobody-ran-this"))
    key = ["--key", json.loads(bundle.splitlines()[0])["key"]]
    source, warning = report(stranger, whole, whole, *key)
    assert "2 machines" in source and "The log is intact" in source and not warning
    source, warning = report(stranger, whole, broken, *key)
    assert "The log is broken" in source and "broken.jsonl" in warning
    assert re.search(r"does not match its hash.*broken\.jsonl:\d+", Page(source).text["chain"])


def test_a_report_replaces_a_planted_link_and_leaves_its_target_alone(common, alice):
    target = alice.write("precious", "kept")
    common.run("ln", "-s", target, "planted.html", check=True)
    common.sv("audit", "report", "-o", "planted.html", check=True)
    assert target.read_text() == "kept" and (common / "planted.html").stat().st_mode & 0o777 == 0o600
    (common / "planted.html").unlink()
