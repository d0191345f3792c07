"""A secret's `file` is read outside and redacted inside, and an app that loads it still reaches its API."""

import importlib.util
import json
import os

import pytest
from harness import MACOS, User, needs_namespaces, numbers, wait_for
from keys import NOTHING_FOUND, search_for
from layers import policy_option
from values import API, bearers, grep_for, new_key

CALL = f'curl -sS -H "Authorization: Bearer $KEY" {API}/'
PYTHON = f"""/usr/bin/python3 -c 'import dotenv, os, urllib.request as web
dotenv.load_dotenv(".env", override=OVERRIDE)
web.urlopen(web.Request("{API}/", headers={{"Authorization": "Bearer " + os.environ["KEY"]}}))'"""
NODE = f"""node --env-file=.env -e 'fetch("{API}/", {{headers: {{authorization: "Bearer " + process.env.KEY}}}})'"""
needs_dotenv = pytest.mark.skipif(not importlib.util.find_spec("dotenv"), reason="needs python3-dotenv")
needs_a_stand_in = needs_namespaces("a stand-in that is a file")


@pytest.fixture
def key():
    return new_key()


def from_file(project, file=".env", **keys):
    return policy_option(project.user, secrets={"KEY": {"url": API, "file": str(file), **keys}})


# On a Mac python-dotenv finds no file and keeps the variable. The shape cannot make a file look absent.
APPS = [
    pytest.param(f"{CALL} >/dev/null", id="the variable alone"),
    pytest.param(PYTHON.replace("OVERRIDE", "False"), marks=[needs_dotenv, needs_a_stand_in], id="python-dotenv"),
    pytest.param(
        PYTHON.replace("OVERRIDE", "True"), marks=[needs_dotenv, needs_a_stand_in], id="python-dotenv with override"
    ),
    pytest.param(NODE, marks=needs_a_stand_in, id="node"),
    pytest.param(f"env -u KEY {NODE}", marks=needs_a_stand_in, id="node with no variable"),
    pytest.param(f"set -a; . ./.env; {CALL} >/dev/null", marks=needs_a_stand_in, id="sh"),
]


@pytest.mark.parametrize("app", APPS)
def test_an_app_that_loads_its_env_reaches_its_api(project, secure, key, app):
    project.write(".env", f"PORT=3000\nKEY={key}\n")
    result = project.sh(f"{app} || exit; {grep_for(key)}", *from_file(project), env=secure.trust, check=True)
    assert result.stdout == ""
    assert bearers(secure) == [key]


def test_the_placeholder_has_the_keys_shape_and_no_other_key_shares_it(project, secure, key):
    project.write(".env", f"KEY={key}\nOTHER={new_key()}\nALIAS=${{KEY}}\n")
    load = "" if MACOS else ". ./.env; "
    mine, other, alias = project.sh(f"{load}echo $KEY $OTHER $ALIAS", *from_file(project)).stdout.split()
    assert mine.startswith("sk_live_")
    assert len(mine) == len(key)
    assert mine != other
    assert alias == mine


@needs_a_stand_in
@pytest.mark.parametrize("keys", [{}, {"placeholder": "chosen-by-the-policy"}])
def test_the_stand_in_works_for_a_value_from_elsewhere_too(project, secure, key, keys):
    project.write(".env", "KEY=\n")
    option = policy_option(project.user, secrets={"KEY": {"url": API, **keys}})
    project.sh(f". ./.env; {CALL}", *option, env={**secure.trust, "KEY": key})
    assert bearers(secure) == [key]


FORMS = {
    "marked": "\ufeffKEY={}\r\nB=1\r\n",
    "exported": "export KEY='{}' # live\n",
    "repeated": 'KEY=old\nKEY="{}"\n',
    "reference": "REAL={}\nKEY=${{REAL}}\n",
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_is_read_as_people_save_it(common, secure, key, form, encoding):
    text = form.format(key)
    contents = text.removeprefix("\ufeff").encode(encoding) if encoding == "utf-16" else text.encode()
    file = common.user.write(common.user.folder() / "app.env", contents)
    common.sh(CALL, *from_file(common, file), env=secure.trust)
    assert bearers(secure) == [key]


def test_a_file_with_only_the_value_is_redacted_wherever_it_lies_in_the_project(project, secure, key):
    project.write("config/deep/token", key + "\n")
    option = from_file(project, "config/deep/token")
    load = "" if MACOS else "KEY=$(cat config/deep/token); "
    result = project.sh(f"{load}{CALL} >/dev/null; {grep_for(key)}", *option, env=secure.trust)
    assert result.stdout == ""
    assert bearers(secure) == [key]
    assert project.sh(grep_for(key), "--offline", *option).stdout == ""
    assert project.sv("why", *option, project / "config/deep/token").returncode == 1
    assert project.sh(grep_for(key)).stdout == "./config/deep/token\n"


def test_it_is_relative_to_the_project_and_a_worktree_may_have_its_own(project, secure, key):
    project.write(".env", f"KEY={key}\n")
    project.call("git", "-c", "user.name=A", "-c", "user.email=a@a.test", "commit", "-qm.", "--allow-empty", check=True)
    worktree = project.user.folder("worktree")
    project.call("git", "worktree", "add", "-q", worktree, check=True)
    for folder in project.user.mkdir(project / "src"), worktree:
        project.sh(CALL, *from_file(project), env=secure.trust, cwd=folder)
    own = new_key()
    project.user.write(worktree / ".env", f"KEY={own}\n")
    result = project.sh(f"{CALL} >/dev/null; {grep_for(own)}", *from_file(project), env=secure.trust, cwd=worktree)
    assert result.stdout == ""
    assert bearers(secure) == [key, key, own]


@pytest.mark.parametrize("option", ["--overlay", "--ephemeral", "--read-only"])
def test_it_works_in_each_kind_of_session(project, secure, key, option):
    project.write("keys/token", key)
    script = f"{CALL} >/dev/null; {grep_for(key)}"
    assert project.sh(script, option, *from_file(project, "keys/token"), env=secure.trust).stdout == ""
    assert bearers(secure) == [key]


def test_a_file_that_is_shown_gets_a_warning(project, key):
    project.write(".env", f"KEY={key}\n")
    result = project.sh(grep_for(key), *from_file(project), "--show", ".env")
    assert result.stdout == "./.env\n"
    assert "the session can read the real KEY in" in result.stderr


def test_the_variable_comes_before_the_file_and_the_store_after_it(root, secure, key):
    project = User.create(f"fay{next(numbers)}").project()
    missing = project.sh("echo ${KEY-unset}", *from_file(project))
    assert (missing.returncode, missing.stdout) == (0, "unset\n")
    assert "is left out: cannot open" in missing.stderr
    project.sv("secret", "set", "KEY", "--url", API, input="stored", check=True)
    assert project.sh(CALL, *from_file(project), env=secure.trust).stderr == ""
    project.write(".env", f"KEY={key}\n")
    project.sh(CALL, *from_file(project), env=secure.trust)
    project.sh(CALL, *from_file(project), env={**secure.trust, "KEY": "exported"})
    assert bearers(secure) == ["stored", key, "exported"]


@pytest.mark.parametrize("text", ["OTHER=not-for-this-api\n", "two\nlines\n", "# a comment\n", ""])
def test_nothing_else_in_a_file_is_taken_for_the_value(common, text):
    file = common.user.write(common.user.folder() / "keys", text)
    result = common.sh("echo ${KEY-unset}", *from_file(common, file))
    assert result.stdout == "unset\n"
    assert "it has no value for KEY" in result.stderr


BAD_FILES = {
    "expansion": ("KEY=hush${SUFFIX}\n", "write it out in full"),
    "lines": ('KEY="hush\nhush"\n', "line break"),
    "large": ("KEY=hush\n" + "#" * 300000, "app.env"),
}


@pytest.mark.parametrize(("text", "cause"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_value_that_cannot_be_used_stops_the_start(common, text, cause):
    file = common.user.write(common.user.folder() / "app.env", text)
    result = common.run("true", options=from_file(common, file))
    assert result.returncode == 125
    assert cause in result.stderr
    assert "hush" not in result.stderr


@pytest.mark.parametrize("kind", ["file", "folder", "hard"])
def test_a_link_in_the_project_leads_to_no_other_file(project, secure, key, kind):
    other = project.user.write(project.user.folder() / "token", key)
    project.sh(CALL, *from_file(project, other), env=secure.trust)
    assert bearers(secure) == [key]
    if kind == "folder":
        project.call("ln", "-s", other.parent, "keys", check=True)
    else:
        project.user.mkdir(project / "keys")
        project.call("ln", *["-s"] * (kind == "file"), other, "keys/token", check=True)
    result = project.sh(CALL, *from_file(project, "keys/token"), env=secure.trust)
    assert result.returncode == 125
    assert "an agent could have made" in result.stderr
    assert bearers(secure) == [key]


def test_a_file_in_another_project_is_refused(project, key):
    other = project.user.project()
    file = other.write(".env", f"KEY={key}\n")
    assert project.run("true", options=from_file(project, file)).returncode == 0
    other.run("true", check=True)
    assert "an agent could have written" in project.run("true", options=from_file(project, file)).stderr


@needs_namespaces("an agent that can make a redacted file")
@pytest.mark.parametrize("file", [".env", "new/folder/app.env"])
def test_a_value_that_the_agent_wrote_is_not_brokered(project, secure, key, file):
    option = from_file(project, file)
    project.sh(f"mkdir -p new/folder; echo KEY={new_key()} >{file}", *option, check=True)
    assert "is left out" in project.sh(CALL, *option, env=secure.trust).stderr
    # Nor once the person has added a line of their own.
    project.write(file, (project / file).read_text() + "PORT=3000\n")
    assert "is left out" in project.sh(CALL, *option, env=secure.trust).stderr
    assert secure.requests == []
    project.write(file, f"KEY={key}\n")
    project.sh(CALL, *option, env=secure.trust)
    assert bearers(secure) == [key]


def test_nor_is_one_that_it_wrote_into_a_shown_file(project, secure, key):
    project.write(".env", f"KEY={key}\n")
    project.sh(f"echo KEY={new_key()} >.env", *from_file(project), "--show", ".env", check=True)
    result = project.sh(CALL, *from_file(project), env=secure.trust)
    assert "a session may have put that value in" in result.stderr
    assert secure.requests == []
    os.remove(result.stderr.split("remove ")[1].split()[0])
    project.sh(CALL, *from_file(project), env=secure.trust)
    assert len(secure.requests) == 1


def test_nor_is_one_that_an_example_file_has(project, secure, key):
    project.write(".env.example", f"KEY={key}\n")
    project.write(".env", f"KEY={key}\n")
    assert "an example file has" in project.sh(CALL, *from_file(project), env=secure.trust).stderr
    assert secure.requests == []
    (project / ".env.example").unlink()
    project.sh(CALL, *from_file(project), env=secure.trust)
    assert bearers(secure) == [key]


@needs_a_stand_in
def test_the_agents_edit_of_its_stand_in_changes_no_value(project, secure, key):
    project.write(".env", f"KEY={key}\n")
    project.sh("echo KEY=the-agents-own-key >.env", *from_file(project), check=True)
    project.sh(CALL, *from_file(project), env=secure.trust)
    assert bearers(secure) == [key]


@needs_namespaces("an agent that can make a redacted file")
def test_a_value_that_the_person_fills_in_during_a_session_is_used_by_the_next(project, secure, key):
    with project.session("echo KEY= >.env; echo made; read _", *from_file(project)) as session:
        session.stdout.readline()
        project.write(".env", f"KEY={key}\n")
        session.communicate("\n")
    project.sh(CALL, *from_file(project), env=secure.trust)
    assert bearers(secure) == [key]


def test_a_projects_file_key_needs_trust_which_says_what_it_reads(project, secure, key):
    other = project.user.write(project.user.folder() / "token", key)
    project.write(".sandvault.json", json.dumps({"secrets": {"KEY": {"url": API, "file": str(other)}}}))
    project.sh(CALL, env=secure.trust)
    assert secure.requests == []
    shown = project.sv("policy", "trust", "--yes", check=True).stdout
    assert f"secrets.KEY.file reads {other} as you, and sends the value to {API}" in shown
    project.sh(CALL, env=secure.trust)
    assert bearers(secure) == [key]


@needs_namespaces("a root of its own, which can be searched whole")
def test_the_value_is_in_no_file_inside(project, secure, key):
    project.write(".env", f"KEY={key}\n")
    result = project.sh(f"{CALL} >/dev/null; {search_for(key)}", *from_file(project), env=secure.trust)
    assert result.stdout == NOTHING_FOUND
    assert bearers(secure) == [key]


def check_that_only_the_persons_value_is_used(project, secure, key, file=".env", folder=None):
    folder = folder or project.path
    project.sh(CALL, *from_file(project, file), env=secure.trust, cwd=folder)
    assert set(bearers(secure)) <= {key}
    secure.requests.clear()
    project.user.write(folder / file, f"KEY={key}\n")
    project.sh(CALL, *from_file(project, file), env=secure.trust, cwd=folder)
    assert bearers(secure) == [key]


@needs_namespaces("an agent that can make a redacted file")
@pytest.mark.parametrize("file", [".env", "keys/token.env"])
def test_the_agent_cannot_choose_the_value_by_a_worktrees_own_file(project, secure, key, file):
    project.call("git", "-c", "user.name=A", "-c", "user.email=a@a.test", "commit", "-qm.", "--allow-empty", check=True)
    project.write(file, f"KEY={key}\n")
    worktree = project.user.folder("worktree")
    project.call("git", "worktree", "add", "-q", worktree, check=True)
    project.sh(f"mkdir keys; echo KEY={new_key()} >{file}", *from_file(project, file), cwd=worktree, check=True)
    check_that_only_the_persons_value_is_used(project, secure, key, file, worktree)


@needs_namespaces("an agent that can make a redacted file")
@pytest.mark.parametrize("ending", ["edited", "killed"])
def test_nor_by_a_file_that_the_person_edits_or_a_session_that_is_killed(project, secure, key, ending):
    folder = project.user.home / ".local/state/sandvault/written-values"
    earlier = set(folder.glob("*"))
    with project.session(f"echo KEY={new_key()} >.env; read _", *from_file(project)) as session:
        wait_for(lambda: set(folder.glob("*")) - earlier, "the record of the value")
        if ending == "edited":
            project.call("sh", "-c", "echo PORT=3000 >>.env", check=True)
        else:
            session.kill()
        session.communicate("\n")
    check_that_only_the_persons_value_is_used(project, secure, key)


def test_nor_by_an_example_that_it_empties_once_that_is_copied(project, secure, key):
    project.sh(f"echo KEY={new_key()} >.env.example", *from_file(project), check=True)
    project.call("cp", ".env.example", ".env", check=True)
    project.sh("echo KEY= >.env.example", *from_file(project), check=True)
    check_that_only_the_persons_value_is_used(project, secure, key)


@pytest.mark.parametrize("value", ["?sv=2024&sig=abc", "https://a.test/?sig=abc", "user:pass=word", "c2VjcmV0=="])
def test_a_line_that_cannot_be_an_assignment_is_the_value(common, secure, value):
    file = common.user.write(common.user.folder() / "sas", value + "\n")
    common.sh(CALL, *from_file(common, file), env=secure.trust)
    assert bearers(secure) == [value]


@pytest.mark.parametrize("line", ["sv=2024&sig=a/b", "export OTHER=a:b", "$env:OTHER=abc"])
def test_one_that_could_be_is_not_and_the_person_is_told_how_to_write_it(common, secure, line):
    file = common.user.write(common.user.folder() / "sas", line + "\n")
    assert "write it as KEY='LINE'" in common.sh(CALL, *from_file(common, file), env=secure.trust).stderr
    common.user.write(file, f"KEY='{line}'\n")
    common.sh(CALL, *from_file(common, file), env=secure.trust)
    assert bearers(secure) == [line]
