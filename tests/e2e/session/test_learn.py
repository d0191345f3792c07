"""--learn: the person is told which of their files a session looked for."""

import json

from harness import needs_namespaces


def suggested(project):
    return json.loads(project.sv("policy", "suggest", check=True).stdout).get("files", {}).get("read", [])


def test_the_person_is_told_of_a_file_outside_and_the_suggestion_works(project, alice):
    notes = alice.write(alice.folder() / "deep/notes", "found\n")
    script = f"exec 2>&1; ls {notes.parent}; cat {notes} {notes}.absent; sleep 0.3"
    assert str(notes) not in project.sh(script).stderr
    result = project.sh(script, "--learn")
    assert f"add --read {notes}\n" in result.stderr
    assert "absent" not in result.stderr
    assert "--read" not in result.stdout
    assert [path.replace("~", str(alice.home)) for path in suggested(project)] == [str(notes)]
    policy = alice.write(alice.folder() / "policy.json", project.sv("policy", "suggest").stdout)
    assert project.sh(f"cat {notes}", "--policy", policy).stdout == "found\n"


def test_keys_and_their_folders_are_never_suggested(project, alice):
    keys = [alice.write(name, "hush") for name in (".ssh/id_ed25519", ".aws/credentials", ".config/gh/hosts.yml")]
    keys += [alice.write(name, "password = hush\n") for name in (".my.cnf", "cloud/settings")]
    looked_for = [*keys[:-1], keys[0].parent, keys[-1].parent, alice.home, alice.home / ".config"]
    result = project.run("sh", "-c", 'cat "$@"; sleep 0.3', "sh", *looked_for, options=["--learn"])
    assert "may hold keys" in result.stderr
    assert "add --read" not in result.stderr
    assert suggested(project) == []


@needs_namespaces("a look at a file that is missing is no denial on macOS")
def test_a_dotfile_that_is_looked_for_in_the_accounts_home_is_named(project, alice):
    alice.write(".learnrc", "")
    assert f"what you have at {alice.home}/.learnrc" in project.sh("cat ~/.learnrc", "--learn").stderr
