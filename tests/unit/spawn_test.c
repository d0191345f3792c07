#include "lib/base/spawn.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#include "lib/base/descriptor.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/proto/streams.h"
#include "tests/unit/scratch.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SHELL(script) WORDS("/bin/sh", "-c", script)

static int run(const Spawn *spawn) {
    pid_t child = spawn_start(spawn, &(Error){0});
    assert_true(child > 0);
    return process_wait(child);
}

// Reads until every process that has the program's standard output has closed it.
static void assert_prints(Spawn *spawn, const char *expected) {
    int ends[2];
    assert_true(descriptor_pipe(ends));
    AUTO_CLOSE int reader = ends[0];
    spawn->fds[STDOUT_FILENO] = ends[1];
    pid_t child = spawn_start(spawn, &(Error){0});
    close(ends[1]);
    assert_true(child >= 0);
    AUTO_BUFFER Buffer output = {0};
    assert_true(file_read_descriptor(reader, 4096, &output, &(Error){0}));
    if (child > 0)
        process_wait(child);
    assert_string_equal(buffer_text(&output), expected);
}

static void assert_no_child_is_left(void) {
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    assert_int_equal(errno, ECHILD);
}

// Opens the files "1" to "4" as those descriptors, and hands each to the program under another of those numbers.
static _Noreturn void run_with_rotated_descriptors(void) {
    for (int fd = 1; fd <= 4; fd++)
        dup2(open((char[]){(char)('0' + fd), '\0'}, O_WRONLY | O_CREAT, 0600), fd);
    Spawn spawn = spawn_new(SHELL("printf output; printf error >&2; printf channel >&3"));
    spawn.fds[STDOUT_FILENO] = 2;
    spawn.fds[STDERR_FILENO] = 4;
    spawn.fds[SPAWN_CHANNEL] = 1;
    spawn.confirms_start = true;
    pid_t child = spawn_start(&spawn, &(Error){0});
    _exit(child < 0 ? STATUS_REFUSED : process_wait(child));
}

static void descriptors_may_take_each_others_numbers(void **state) {
    pid_t child = fork();
    if (child == 0)
        run_with_rotated_descriptors();
    assert_int_equal(process_wait(child), 0);
    assert_file_holds("1", "channel");
    assert_file_holds("2", "output");
    assert_file_holds("3", "");
    assert_file_holds("4", "error");
}

static void no_other_descriptor_is_inherited(void **state) {
    // None of these is closed on exec.
    int stray[] = {dup(STDERR_FILENO), dup(STDERR_FILENO), dup(STDERR_FILENO)};
    Spawn spawn = spawn_new(SHELL("for n in 0 1 2 3 4 5 6 7 8 9; do if [ -e /dev/fd/$n ]; then printf $n; fi; done"));
    spawn.fds[STDIN_FILENO] = SPAWN_NULL;
    assert_prints(&spawn, "012");
    spawn.confirms_start = true;
    spawn.fds[SPAWN_CHANNEL] = stray[2];
    assert_prints(&spawn, "0123");
    for (size_t i = 0; i < COUNT_OF(stray); i++)
        close(stray[i]);
}

static void a_closed_standard_stream_stays_closed(void **state) {
    int input = dup(STDIN_FILENO);
    close(STDIN_FILENO);
    Spawn spawn = spawn_new(SHELL("test ! -e /dev/fd/0"));
    int status = run(&spawn);
    dup2(input, STDIN_FILENO);
    close(input);
    assert_int_equal(status, 0);
}

static void variables_go_on_top_of_the_environment(void **state) {
    AUTO_LIST StringList variables = {0};
    variables_set(&variables, "SECOND", "new");
    Spawn spawn = spawn_new(SHELL("printf '%s %s %s' \"$FIRST\" \"$SECOND\" \"${OURS-unset}\""));
    spawn.environment = WORDS("FIRST=kept", "SECOND=old");
    spawn.variables = &variables;
    setenv("OURS", "set", 1);
    assert_prints(&spawn, "kept new unset");
}

static void an_ignored_signal_stays_so_only_on_request(void **state) {
    Spawn spawn = spawn_new(SHELL("kill -USR1 $$"));
    signal(SIGUSR1, SIG_IGN);
    assert_int_equal(run(&spawn), STATUS_SIGNAL_BASE + SIGUSR1);
    spawn.keeps_signals = true;
    assert_int_equal(run(&spawn), 0);
    signal(SIGUSR1, SIG_DFL);
}

static int status_of(const char *program, const char *directory) {
    Spawn spawn = spawn_new(WORDS(program));
    spawn.fds[STDERR_FILENO] = SPAWN_NULL;
    spawn.directory = directory;
    return run(&spawn);
}

static void a_program_that_cannot_start_exits_as_in_a_shell(void **state) {
    write_file("plain", "");
    assert_int_equal(status_of("true", NULL), 0);
    assert_int_equal(status_of("./missing", NULL), STATUS_NOT_FOUND);
    assert_int_equal(status_of("./plain", NULL), STATUS_NOT_EXECUTABLE);
    assert_int_equal(status_of("true", "missing"), STATUS_REFUSED);
}

static void a_confirmed_start_returns_the_cause_of_a_failure(void **state) {
    Spawn spawn = spawn_new(WORDS("./missing"));
    spawn.confirms_start = true;
    Error error = {0};
    assert_int_equal(spawn_start(&spawn, &error), -1);
    assert_int_equal(error.code, ENOENT);
    assert_contains(error.message, "./missing");
    assert_no_child_is_left();
}

static void a_confirmed_start_does_not_wait_for_the_end(void **state) {
    int ends[2];
    assert_true(descriptor_pipe(ends));
    Spawn spawn = spawn_new(WORDS("cat"));
    spawn.fds[STDIN_FILENO] = ends[0];
    spawn.confirms_start = true;
    pid_t child = spawn_start(&spawn, &(Error){0});
    assert_int_equal(waitpid(child, NULL, WNOHANG), 0);
    close(ends[0]);
    close(ends[1]);
    assert_int_equal(process_wait(child), 0);
}

static bool refuse(void *context, Error *error) {
    return error_set(error, "refused");
}

static void a_failed_preparation_stops_the_program(void **state) {
    Spawn spawn = spawn_new(SHELL(": >ran"));
    spawn.prepare = refuse;
    spawn.confirms_start = true;
    Error error = {0};
    assert_int_equal(spawn_start(&spawn, &error), -1);
    assert_string_equal(error.message, "refused");
    assert_false(tree_holds(".", "ran"));
}

static void an_orphan_runs_but_is_not_our_child(void **state) {
    Spawn spawn = spawn_new(SHELL("printf ran"));
    spawn.is_orphan = true;
    assert_prints(&spawn, "ran");
    assert_no_child_is_left();
}

static void the_start_of_an_orphan_can_be_confirmed(void **state) {
    Spawn spawn = spawn_new(WORDS("./missing"));
    spawn.is_orphan = true;
    spawn.confirms_start = true;
    Error error = {0};
    assert_int_equal(spawn_start(&spawn, &error), -1);
    assert_int_equal(error.code, ENOENT);
    assert_no_child_is_left();
}

static void a_tool_that_fails_gives_its_status_and_output(void **state) {
    Error error = {0};
    assert_false(process_run(SHELL("echo output; echo error >&2; exit 3"), &error));
    assert_int_equal(error.code, 3);
    assert_string_equal(error.message, "/bin/sh failed with status 3: output\nerror");
}

// Only a process that has a controlling terminal can open /dev/tty.
static int open_own_terminal(bool input_is_terminal) {
    StreamLayout layout = {.is_terminal[STREAM_INPUT] = input_is_terminal, .modes = streams_usual_modes()};
    AUTO(streams_close) Streams inner = NO_STREAMS, outer = NO_STREAMS;
    assert_true(streams_open(&layout, &inner, &outer));
    Spawn spawn = spawn_new(SHELL("true </dev/tty"));
    streams_give(&inner, &spawn);
    return run(&spawn);
}

static void a_terminal_among_the_streams_becomes_the_controlling_one(void **state) {
    assert_int_equal(open_own_terminal(true), 0);
}

static void a_program_on_pipes_has_no_controlling_terminal(void **state) {
    assert_int_not_equal(open_own_terminal(false), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(descriptors_may_take_each_others_numbers),
        scratch_test(no_other_descriptor_is_inherited),
        scratch_test(a_closed_standard_stream_stays_closed),
        scratch_test(variables_go_on_top_of_the_environment),
        scratch_test(an_ignored_signal_stays_so_only_on_request),
        scratch_test(a_program_that_cannot_start_exits_as_in_a_shell),
        scratch_test(a_confirmed_start_returns_the_cause_of_a_failure),
        scratch_test(a_confirmed_start_does_not_wait_for_the_end),
        scratch_test(a_failed_preparation_stops_the_program),
        scratch_test(an_orphan_runs_but_is_not_our_child),
        scratch_test(the_start_of_an_orphan_can_be_confirmed),
        scratch_test(a_tool_that_fails_gives_its_status_and_output),
        scratch_test(a_terminal_among_the_streams_becomes_the_controlling_one),
        scratch_test(a_program_on_pipes_has_no_controlling_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
