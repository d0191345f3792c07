"""The manual agrees with the tree."""

import re
from pathlib import Path

from harness import SOURCE
from manual import PAGES


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_test_that_the_manual_names_exists():
    code = "".join(path.read_text() for pattern in ("*.py", "*.c") for path in (SOURCE / "tests").rglob(pattern))
    named = {name for page in PAGES for name in re.findall(r"`(test_\w+)`", page.read_text())}
    assert len(named) > 20 and [name for name in named if f" {name}(" not in code] == []


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists() and (not anchor or anchor in anchors_of(target)), f"{page.name}: {name}#{anchor}"
    readme = (SOURCE / "README.md").read_text()
    assert [page.name for page in SOURCE.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_manual_pages_are_installed_and_pass_mandoc(root):
    pages = list(Path("/usr/local/share/man").glob("man*/sandvault*"))
    result = root.call("mandoc", "-T", "lint", "-W", "warning", *pages)
    assert len(pages) == 3 and (result.returncode, result.stdout) == (0, "")
    text = Path("/usr/local/share/man/man1/sandvault.1").read_text()
    assert ".Ss project remove" in text and r"\-\-read\-only" in text


def test_the_architecture_lists_each_request_that_root_answers():
    answered = re.findall(r"\{(MONITOR_\w+), PHASE_", (SOURCE / "helper/root/monitor.c").read_text())
    listed = re.findall(r"^\| `(MONITOR_\w+)` \|", (SOURCE / "docs/architecture.md").read_text(), re.M)
    assert len(answered) > 10
    assert listed == answered


def test_each_source_file_that_the_manual_names_exists():
    named = {
        path for page in PAGES for path in re.findall(r"`((?:cli|helper|lib|mk|tests)/[\w./]*)`", page.read_text())
    }
    assert len(named) > 20
    assert [path for path in named if not (SOURCE / path).exists()] == []
