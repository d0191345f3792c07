"""Each hog here stops by itself at a small size, even if the limit under test fails."""

import json
import time
from pathlib import Path

import pytest
from harness import needs_namespaces, processes_of, temporary_file, wait_for
from layers import CEILING, ceiling, policy_option

HOG = "x = bytearray(b'x') * (150 << 20); print('held')"
# On macOS a watch has to catch it in the act.
LINGERING_HOG = "import time; x = bytearray(b'x') * (150 << 20); time.sleep(30); print('held')"
FORKS = """
import os, sys
hold, _ = os.pipe()
for count in range(100):
    try:
        if os.fork() == 0:
            os.read(hold, 1)
    except OSError:
        print(count)
        sys.exit(1)
print('all')
"""
SPIN = "import time\nwhile time.process_time() < {}: pass\nprint('spun')"


def limits(project, **keys):
    """The options for a policy with these limits."""
    return policy_option(project.user, limits=keys)


def test_a_memory_hog_is_killed_by_name_and_its_neighbour_lives(common):
    assert common.python(HOG, "--memory", "400M").stdout == "held\n"
    with common.session("read _; echo alive") as neighbour:
        result = common.python(LINGERING_HOG, "--memory", "64M")
        assert (result.returncode, result.stdout) == (137, "")
        assert "memory limit" in result.stderr
        assert neighbour.communicate("\n")[0] == "alive\n"


def test_a_crash_is_not_taken_for_a_limit(common):
    result = common.sh("kill -9 $$", "--memory", "64M", "--processes", "20", "--disk", "1M")
    assert (result.returncode, result.stderr) == (137, "")


def test_a_fork_bomb_stops_at_the_limit_of_processes(common):
    assert common.python(FORKS).stdout == "all\n"
    # On macOS the limit counts all of the account's processes, the last session's zombies too.
    wait_for(lambda: not processes_of(common.info()["uid"]))
    result = common.python(FORKS, "--processes", "20")
    assert result.stdout == "19\n"
    assert "limit of processes" in result.stderr


@needs_namespaces("a count of refused forks; macOS only samples the processes")
def test_a_limit_is_still_named_when_the_session_then_runs_out_of_time(common):
    result = common.sh("(sleep 30 & sleep 30 & wait); exec sleep 30", "--processes", "3", "--timeout", "1s")
    assert result.returncode == 124
    assert "limit of processes" in result.stderr
    assert "time limit" in result.stderr


def value(session, *names):
    """Of the first of these control files that the session has."""
    groups = [*Path("/sys/fs/cgroup").glob(f"sandvault/{session.id}")]
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controller, path = line.split(":", 2)
        groups.append(Path(f"/sys/fs/cgroup/{controller}{path}/sandvault-{session.id}"))
    return next(int((group / name).read_text()) for group in groups for name in names if (group / name).exists())


@needs_namespaces("control groups")
@pytest.mark.parametrize("place", [".sandvault.json", CEILING], ids=["untrusted", "ceiling"])
def test_a_layer_that_can_only_lower_limits_does_not_raise_a_default(project, place):
    def held(*options):
        answer = json.loads(project.sh("yes | head -c 1500000", "--json", *options).stdout)
        with project.session("read _", *options) as session:
            return (
                value(session, "pids.max"),
                value(session, "memory.max", "memory.limit_in_bytes"),
                answer["truncated"],
            )

    usual, higher = held(), {"processes": 9000, "memory": 1 << 44, "output": "2M"}
    with temporary_file(project / place, json.dumps({"limits": higher})):
        assert held() == usual
        assert held(*limits(project, **higher)) == (9001, 1 << 44, False)
    with temporary_file(project / place, json.dumps({"limits": {"processes": 50, "memory": "64M"}})):
        assert held() == (51, 64 << 20, True)


@needs_namespaces("control groups")
def test_a_session_with_no_limits_of_its_own_still_cannot_take_the_whole_host(common):
    installed = int(Path("/proc/meminfo").read_text().split()[1]) * 1024
    with common.session() as session:
        assert value(session, "pids.max") == 4096
        assert value(session, "memory.max", "memory.limit_in_bytes") <= installed * 0.75


def test_cpu_time_counts_all_processes_together(common):
    script = f'for n in 1 2 3 4; do /usr/bin/python3 -Ic "{SPIN.format(0.25)}"; done; echo finished'
    result = common.sh(script, "--cpu-time", "300ms")
    assert result.returncode == 137
    assert "finished" not in result.stdout
    assert "CPU time limit" in result.stderr
    assert common.sh("sleep 0.4; echo idle", "--cpu-time", "300ms").stdout == "idle\n"


@needs_namespaces("control groups")
def test_a_share_of_the_processor_slows_a_busy_loop(common):
    started = time.monotonic()
    assert common.python(SPIN.format(0.2), "--cpus", "0.2").stdout == "spun\n"
    assert time.monotonic() - started > 0.6


@pytest.mark.parametrize("folder", ["/tmp", "$TMPDIR", "/dev/shm"])
@needs_namespaces("a scratch disk of its own")
def test_a_full_scratch_disk_refuses_writes_and_is_named(common, folder):
    script = f"for n in 1 2 3 4 5 6; do head -c 1M /dev/zero >{folder}/$n; done; cat {folder}/? | wc -c"
    assert common.sh(script).stdout == f"{6 << 20}\n"
    result = common.sh(script, "--disk", "4M")
    assert 3.9 < int(result.stdout) / (1 << 20) <= 4
    assert "No space left" in result.stderr
    assert "disk limit" in result.stderr


@needs_namespaces("a scratch disk of its own")
def test_the_limit_of_files_counts_inodes(common):
    script = "cd /tmp; touch $(seq 80); ls | wc -l"
    assert common.sh(script).stdout == "80\n"
    result = common.sh(script, *limits(common, files=50))
    assert 35 < int(result.stdout) <= 50
    assert "limit of files" in result.stderr


def test_the_disk_limit_also_holds_in_the_project(project):
    project.write("old", bytes(4 << 20))
    assert project.sh("head -c 1M old >small", "--disk", "2M").stderr == ""
    result = project.sh("head -c 8M /dev/zero >large", "--disk", "2M")
    assert (project / "large").stat().st_size == 2 << 20
    assert "disk limit" in result.stderr
    result = project.sh("for n in 1 2 3; do head -c 1M old >$n; done; sleep 30", "--disk", "2M")
    assert result.returncode == 137
    assert "disk limit" in result.stderr


@needs_namespaces("prlimit")
def test_the_command_cannot_blind_the_watch_by_lowering_the_guests_limits(project):
    script = "prlimit --pid $$ --nofile=64 && echo own; prlimit --pid 1 --nofile=4"
    result = project.sh(f"{script}; for n in 1 2 3; do head -c 1M /dev/zero >$n; done; sleep 30", "--disk", "2M")
    assert (result.returncode, result.stdout) == (137, "own\n")
    assert "not permitted" in result.stderr and "disk limit" in result.stderr


def test_output_is_cut_off_and_the_command_still_finishes(common):
    result = common.sh("head -c 5M /dev/zero; echo last words >&2; exit 3", "--output-limit", "1K")
    assert (result.returncode, len(result.stdout)) == (3, 1024)
    assert "last words" in result.stderr
    assert "truncated at 1K" in result.stderr


def test_the_ceiling_limits_a_session_that_asks_for_nothing(common):
    with ceiling(limits={"processes": 10}):
        assert common.python(FORKS).stdout == "9\n"


def test_a_limit_too_small_to_start_is_refused_with_the_reason(common):
    result = common.run("true", options=["--memory", "512"])
    assert result.returncode == 125
    assert "at least 4M" in result.stderr


@needs_namespaces("a memory limit that the kernel holds")
def test_the_audit_log_names_the_limit_and_has_what_was_used(project):
    project.python(HOG, "--memory", "64M")
    records = [json.loads(line) for line in project.sv("audit", "log", "--json").stdout.splitlines()]
    end = [record for record in records if record["event"] == "session.end"][-1]
    assert end["reason"] == "memory limit"
    assert 50 << 20 < end["peak_memory"] < 100 << 20
    assert end["cpu_ms"] > 0


def test_a_detached_session_ends_when_its_lease_runs_out(project):
    assert project.sh("sleep 0.3; echo attended", "--lease", "100ms").stdout == "attended\n"
    session = project.sh("sleep 100", "--detach", "--lease", "100ms", check=True).stdout.strip()
    wait_for(lambda: "lease ran out" in project.sv("logs", session).stdout)
    assert project.json("ps") == []


def test_renewing_a_lease_keeps_the_session(project):
    session = project.sh("sleep 100", "--detach", "--lease", "1500ms", check=True).stdout.strip()
    until = time.monotonic() + 1.8
    while time.monotonic() < until:
        assert "runs out in 1.5s" in project.sv("renew", session).stdout
        time.sleep(0.1)
    project.sv("stop", session, check=True)
