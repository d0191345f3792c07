"""files.redact: a session gets its own copy of .env, with every name and no secret."""

import shlex

import pytest
from harness import MACOS, SHARINGS, needs_namespaces, wait_for
from layers import ceiling, policy_option
from trees import GIT, outside

MOUNTED = needs_namespaces("a stand-in is a mount")
REAL = """# the old key was hush-in-a-comment
PORT=3000
DEBUG=true
NODE_ENV=development
API_URL=http://localhost:8080/api
DATABASE_URL=postgres://app:hush-in-a-url@localhost:5432/app
export STRIPE_KEY="sk_live_hush0123456789abcdefghij"
PEM="-----BEGIN PRIVATE KEY-----
hush-in-a-key
-----END PRIVATE KEY-----"
REGION=eu-hush-1
"""
# Prints the values as a program would get them, on either platform.
LOAD = """! cat .env >/dev/null 2>&1 || . ./.env
echo $PORT $DEBUG $NODE_ENV $API_URL $DATABASE_URL $STRIPE_KEY $REGION"""
SEARCH = 'grep -rs hush- . "$HOME" "$AGENT_ROOT" /proc/self/environ'


@pytest.fixture
def app(project):
    project.write(".env", REAL, 0o600)
    return project


@pytest.mark.parametrize("share", SHARINGS)
def test_harmless_values_stay_and_the_rest_become_placeholders_of_their_shape(app, share):
    assert app.sh(LOAD, "--share", share).stdout.split() == [
        "3000",
        "true",
        "development",
        "http://localhost:8080/api",
        "postgres://app:placeholder@localhost:5432/app",
        "sk_live_placeholderplaceholderpl",
        "placeholder",
    ]


@pytest.mark.parametrize("share", SHARINGS)
def test_no_secret_of_env_is_inside_by_any_name_unless_it_is_shown(app, share):
    script = f"ln -s .env soft; cat soft; ln .env hard; mv .env moved; {SEARCH}; rm -f soft hard moved"
    assert "hush" not in app.sh(script, "--share", share).stdout
    assert (app / ".env").read_text() == REAL
    assert "hush-in-a-url" in app.sh(SEARCH, "--share", share, "--show", ".env").stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_like_a_clean_one(app, encoding):
    clean = app.sh(LOAD).stdout
    app.write(".env", REAL.replace("\n", "\r\n").encode(encoding))
    assert app.sh(LOAD).stdout == clean


def test_a_value_of_the_example_file_is_kept(app):
    app.write(".env.example", "REGION=eu-hush-1\nSTRIPE_KEY=change-me\n")
    assert app.sh(LOAD).stdout.split()[-2:] == ["sk_live_placeholderplaceholderpl", "eu-hush-1"]


def test_what_git_holds_is_not_masked_and_what_you_added_since_is(project):
    project.write(".env", "TITLE=committed-title\n")
    outside(project, f"git add .env; {GIT} commit -qm env")
    assert project.sh("cat .env; git status --porcelain").stdout == "TITLE=committed-title\n"
    project.write(".env", "TITLE=committed-title\nKEY=hush-1\n")
    shown = project.sh("cat .env; echo TITLE=$TITLE").stdout
    assert "TITLE=committed-title" in shown
    assert "hush" not in shown


@MOUNTED
def test_no_stand_in_is_ever_committed(app):
    app.write("code", "")
    app.sh(f"echo NEW=1 >>.env; git add -A; {GIT} commit -qm all", check=True)
    assert outside(app, "git ls-files") == "code\n"
    assert "cannot be committed" in app.sh("git add --force .env").stderr
    app.write(".env", "OLD=1\n")
    outside(app, f"git add .env; {GIT} commit -qm env")
    app.write(".env", REAL)
    app.sh(f"echo 1 >code; git stash -q; git stash pop -q; {GIT} commit -qam more", check=True)
    assert outside(app, "git show HEAD:.env HEAD:code") == "OLD=1\n1\n"
    assert (app / ".env").read_text() == REAL


@MOUNTED
def test_a_file_with_a_filter_of_the_repositorys_own_gets_no_stand_in(project):
    project.write(".env", "OLD=1\n")
    project.write(".gitattributes", ".env filter=crypt\n")
    outside(project, f"git add .; {GIT} commit -qm env")
    project.write(".env", REAL)
    assert "its filter in .gitattributes" in project.sh(f"{GIT} commit -qam all").stderr
    assert outside(project, "git show HEAD:.env") == "OLD=1\n"


@MOUNTED
def test_a_folder_that_holds_a_stand_in_can_be_renamed_and_added(project):
    project.write("api/.env", REAL)
    project.write("api/code", "")
    script = "mv api srv; until git add -A 2>/dev/null; do sleep 0.05; done; cat srv/.env"
    shown = project.sv("shell", "--", "sh", "-c", script, check=True).stdout
    assert "PORT=3000" in shown
    assert "hush" not in shown
    assert outside(project, "git ls-files") == "srv/code\n"
    assert (project / "srv/.env").read_text() == REAL


@MOUNTED
def test_edits_last_for_the_project_are_told_and_follow_your_own_changes(app):
    told = app.sv("shell", "--", "sh", "-ec", "echo NEW=mine >>.env; sed -i 's/3000/4000/; /^DEBUG/d' .env").stderr
    assert "it edited its copy of .env; yours is unchanged" in told
    for line in "+ NEW=mine", "~ PORT=4000", "- DEBUG":
        assert line in told
    assert (app / ".env").read_text() == REAL
    app.write(".env", REAL + "LATER=on\n")
    lines = app.sh("cat .env").stdout.splitlines()
    assert {"NEW=mine", "PORT=4000", "LATER=on"} <= set(lines)
    assert "DEBUG=true" not in lines
    assert "edited" not in app.sv("shell", "--", "true").stderr


@MOUNTED
@pytest.mark.parametrize(
    "script",
    [
        "cp example .env",
        "rm .env; cp example .env",
        "cp example draft; mv draft .env",
        "mv .env old; cp example .env; rm old",
        "rm .env; cp example .env; ! (set -C; : >.env) 2>/dev/null",
        "install -m 600 example .env",
        "tar cf /tmp/all.tar .; tar xf /tmp/all.tar .env 2>/dev/null || tar xf /tmp/all.tar ./.env; cp example .env",
    ],
)
def test_no_command_is_left_half_done_by_a_stand_in(app, script):
    app.write("example", "A=1\n")
    result = app.run("sh", "-ec", f"{script}; echo B=2 >>.env; cat .env")
    assert (result.returncode, result.stdout) == (0, "A=1\nB=2\n"), result.stderr
    assert sorted(path.name for path in app.path.iterdir()) == [".env", ".git", "example"]
    assert (app / ".env").read_text() == REAL


@MOUNTED
def test_a_file_that_the_agent_makes_stays_its_own_until_you_change_it(project):
    project.write(".env.example", "NAME=example\n")
    project.sh("cp .env.example .env; sleep 0.3; echo MINE=some-value >>.env", check=True)
    assert project.sh("cat .env").stdout == "NAME=example\nMINE=some-value\n"
    project.write(".env", (project / ".env").read_text() + "KEY=hush-1\n")
    assert project.sh("cat .env").stdout == "NAME=example\nMINE=some-value\nKEY=placeholder\n"


@MOUNTED
def test_a_file_that_you_save_or_make_during_a_session_is_redacted_again(app):
    def read(name):
        print(name, file=session.stdin, flush=True)
        return session.stdout.readline()

    with app.session("while read -r name; do echo $(cat $name); done") as session:
        for number, name in enumerate([".env", ".env", ".env.local"]):
            app.write("draft", f"PORT={number}\nKEY=hush-1\n").rename(app / name)
            expected = f"PORT={number} KEY=placeholder\n"
            wait_for(lambda name=name, expected=expected: read(name) == expected, f"the stand-in for {name}")


@MOUNTED
@pytest.mark.parametrize("view", ["overlayfs", "clone"])
def test_an_overlay_has_the_stand_in_and_apply_leaves_the_real_file(app, view):
    result = app.sh("echo NEW=1 >>.env; cat .env; touch new", "--view", view, check=True)
    assert "PORT=3000" in result.stdout
    assert "hush" not in result.stdout
    app.sv("apply", "--yes", check=True)
    assert (app / "new").exists()
    assert (app / ".env").read_text() == REAL


@MOUNTED
def test_a_read_only_project_has_a_read_only_stand_in(app):
    assert app.sh("grep PORT .env; echo A=1 >>.env || echo refused", "--read-only").stdout == "PORT=3000\nrefused\n"


@MOUNTED
def test_a_policy_can_redact_a_json_file(project):
    project.write("config/app.json", '{"port": 8080, "db": {"password": "hush-1"}}')
    project.write(".sandvault.json", '{"files": {"redact": ["config/app.json"]}}')
    script = "import json; print(json.load(open('config/app.json')))"
    assert project.python(script).stdout == "{'port': 8080, 'db': {'password': 'placeholder'}}\n"


def test_hide_wins_over_redact_and_the_ceilings_redact_over_show(app):
    assert app.sh("cat .env; echo $PORT", *policy_option(app.user, files={"hide": [".env"]})).stdout == "\n"
    with ceiling(files={"redact": [".env"]}):
        assert "hush" not in app.sh("cat .env", "--show", ".env").stdout
    assert "hush" in app.sh("cat .env", "--show", ".env").stdout


def test_a_file_over_the_limit_is_closed_and_the_cause_is_named(project):
    project.write(".env", "KEY=hush-1\n" * 30000)
    result = project.sh("cat .env")
    assert result.stdout == ""
    assert "is hidden, with no stand-in" in result.stderr


@pytest.mark.skipif(not MACOS, reason="on macOS alone: `make shape` runs it here")
def test_on_macos_the_file_looks_absent_and_a_variable_of_yours_wins(app):
    script = shlex.join(["/usr/bin/python3", "-c", "open('.env')"])
    assert "FileNotFoundError" in app.sh(script).stderr
    assert app.sh("echo $PORT $DEBUG", "--env", "PORT=1").stdout == "1 true\n"
