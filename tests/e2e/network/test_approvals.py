"""Questions from inside, and answers from outside."""

import pytest
from evidence import question
from harness import wait_for
from layers import policy_option

# Runs `sandvault ask` with the words of each line that it reads, and prints the exit status.
ASKER = "while read -r words; do sandvault ask $words; echo $?; done"
# lib/proto/wire.h's framing, and the numbers of lib/proto/protocol.h.
CLIENT = """
import os, socket, struct, sys
def connect():
    link = socket.socket(socket.AF_UNIX)
    link.connect(os.environ["AGENT_ROOT"] + "/.supervisor")
    return link
def frame(kind, *fields):
    body = b"".join(
        struct.pack(">Q", field) if isinstance(field, int) else struct.pack(">Q", len(field) + 1) + field + b"\\0"
        for field in fields)
    return struct.pack(">IHBB", len(body), kind, 0, 1) + body
"""


def ask(session, words):
    session.stdin.write(words + "\n")
    session.stdin.flush()


def test_ask_exits_0_when_approved_and_1_when_denied(common, alice):
    with common.session(ASKER) as session:
        for answer, status in ("approve", "0\n"), ("deny", "1\n"):
            ask(session, "drop the table?")
            row = question(alice, session)
            assert (row["text"], row["kind"], row["project"]) == ("drop the table?", "agent", str(common.path))
            alice.sv(answer, row["id"], check=True)
            assert session.stdout.readline() == status
            assert alice.sv("approve", row["id"]).returncode == 125
        assert f"sandvault approve {row['id']}" in session.communicate()[1]


def test_no_answer_in_time_means_no(common, alice):
    result = common.run("sandvault", "ask", "anyone?", options=policy_option(alice, limits={"approval": "50ms"}))
    assert (result.returncode, "nobody answered in time" in result.stderr) == (1, True)


def test_a_yes_for_a_host_lasts_for_the_session_or_for_the_time_given(common, alice):
    with common.session(ASKER) as session:
        for host, lasts in ("a.example", []), ("b.example:22", ["--for", "1h"]), ("c.example", ["--for", "1ms"]):
            ask(session, f"--allow {host} for docs")
            row = question(alice, session)
            assert (row["text"], row["kind"]) == (f"allow {host}; the agent says: for docs", "host")
            alice.sv("approve", row["id"], *lasts, check=True)
            assert session.stdout.readline() == "0\n"
        for host in "A.example", "b.example:22", "proxy.golang.org":
            ask(session, f"--allow {host}")
            assert session.stdout.readline() == "0\n"
        ask(session, "--allow c.example")
        assert question(alice, session)["text"] == "allow c.example"


def test_a_denied_host_or_an_offline_session_is_refused_without_asking(common, alice):
    for flags, reason in (
        (policy_option(alice, network={"deny": ["a.example"]}), "network.deny"),
        (["--offline"], "offline"),
    ):
        result = common.run("sandvault", "ask", "--allow", "a.example", options=flags)
        assert (result.returncode, reason in result.stderr, "approve " in result.stderr) == (1, True, False)


def test_neither_the_agent_nor_another_user_can_answer(common, alice, bob):
    forgery = (
        CLIENT
        + """
for kind in [*range(100, 130), *range(400, 420)]:
    link = connect()
    link.sendall(frame(kind, sys.argv[1].encode(), 1, 0))
    assert b"cannot be asked from inside" in link.recv(4096)
"""
    )
    script = 'sandvault ask me & read id; sandvault approve $id; echo $?; python3 -c "$FORGERY" $id; echo $?; wait $!'
    with common.session(script, "--env", f"FORGERY={forgery}") as session:
        row = question(alice, session)
        ask(session, row["id"])
        assert (session.stdout.readline(), session.stdout.readline()) == ("125\n", "0\n")
        assert (bob.json("approvals"), bob.sv("approve", row["id"]).returncode) == ([], 125)
        assert question(alice, session)["id"] == row["id"]
        alice.sv("approve", row["id"], check=True)
        assert session.wait() == 0


def test_a_question_goes_when_its_asker_does(common, alice):
    with common.session("sandvault ask me & read _; kill $!; read _") as session:
        question(alice, session)
        ask(session, "")
        wait_for(lambda: alice.json("approvals") == [])
        assert session.poll() is None


def test_the_person_is_alerted_under_a_full_screen_program_and_the_text_stays_text(common, alice):
    script = r"""printf '\033[?1049h'; read _; sandvault ask "$(printf 'a\033]0;b\007c')" 2>/dev/null"""
    with common.terminal("sandvault", "run", "sh", "-c", script + r"; printf '\033[?1049l'") as terminal:
        # The question travels apart from the output, and must not overtake it.
        terminal.expect(r"\x1b\[\?1049h")
        terminal.send("\n")
        found = terminal.expect(r"\x1b\]9;sandvault: the agent asks \((\w+)\): a\\x1b\]0;b\\[ax]0?7?c\x07\x07")
        assert "to answer" not in terminal.text
        table = alice.sv("approvals").stdout
        assert (r"a\x1b]0;b" in table, "\x1b" in table) == (True, False)
        alice.sv("approve", found[1], check=True)
        assert terminal.wait() == 0


def test_a_flood_of_questions_is_cut_off(common):
    script = """
import select
links = [connect() for _ in range(33)]
for number, link in enumerate(links):
    link.sendall(frame(1500, b"%d" % number, b""))
print(select.select(links, [], [])[0][0].recv(4096))
"""
    assert "32 questions are waiting" in common.python(CLIENT + script).stdout
    assert "over the limit of 4096" in common.run("sandvault", "ask", "x" * 4097).stderr


@pytest.mark.parametrize("bytes_sent", ["frame(1500, b'cut')[:-2]", "b'\\xff' * 99", "frame(1500, 7)"])
def test_stalled_or_garbled_requests_do_not_hold_up_the_supervisor(common, bytes_sent):
    script = f"""
links = [connect() for _ in range(20)]
for link in links:
    link.sendall({bytes_sent})
print("sent", flush=True)
sys.stdin.read()
"""
    with common.session('exec python3 -c "$SCRIPT"', "--env", f"SCRIPT={CLIENT}{script}") as session:
        assert session.stdout.readline() == "sent\n"
        common.sv("stop", session.id, check=True)


def test_ask_outside_a_sandbox_says_so(alice):
    result = alice.sv("ask", "hello")
    assert (result.returncode, "only inside a sandbox" in result.stderr) == (125, True)


def test_with_no_id_the_answer_goes_to_this_projects_question_and_a_yes_is_confirmed(common, alice):
    with common.session(ASKER) as session:
        ask(session, "first")
        question(alice, session)
        assert "no question is waiting in this project" in alice.sv("deny").stderr
        unconfirmed = common.sv("approve")
        assert unconfirmed.returncode == 125 and "first" in unconfirmed.stderr
        common.sv("approve", "--yes", check=True)
        assert session.stdout.readline() == "0\n"
        ask(session, "second")
        question(alice, session)
        common.sv("deny", check=True)
        assert session.stdout.readline() == "1\n"
