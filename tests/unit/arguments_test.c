#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/session/options.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "tests/unit/unit.h"

static const Option agent_options[] = {{"native-install", 'N', NULL, ""}, {0}};
static const Command start = {.name = "start", .options = {session_options, agent_options}, .takes_rest = true};
static const Command list = {.name = "list", .options = {json_options}};
static const Command *const commands[] = {&start, &list, NULL};
static const Command root = {.name = "tool", .subcommands = commands, .early_options = &start};

#define PARSE(arguments, error, ...) arguments_parse(&root, (char *[]){__VA_ARGS__, NULL}, arguments, error)

static void a_sessions_options_are_read_into_a_struct(void **state) {
    AUTO(arguments_free) Arguments arguments = {0};
    Error error = {0};
    assert_true(PARSE(&arguments, &error, "-v", "start", "-qCfolder", "--view=apart", "--share", "acl"));
    SessionOptions options;
    assert_true(session_options_read(&arguments, &options, &error));
    assert_true(options.verbose);
    assert_true(options.quiet);
    assert_string_equal(options.directory, "folder");
    assert_true(options.overlay);
    assert_int_equal(options.view, PLAN_VIEW_APART);
    assert_int_equal(options.share, SHARE_BY_ACL);
    assert_false(options.detach);
    assert_null(options.clone);
}

static void check_refusal(char *option, const char *message) {
    AUTO(arguments_free) Arguments arguments = {0};
    Error error = {0};
    assert_true(PARSE(&arguments, &error, "start", option));
    assert_false(session_options_read(&arguments, &(SessionOptions){0}, &error));
    assert_string_equal(error.message, message);
}

static void an_unknown_kind_of_sharing_or_view_is_refused(void **state) {
    check_refusal("--share=nfs", "--share takes idmap or acl, not 'nfs'");
    check_refusal("--view=", "--view takes overlayfs, clone or apart, not ''");
}

// The status of a child that asks for this option.
static int status_of_asking(const char *name) {
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(SIGABRT, SIG_DFL);
        close(STDERR_FILENO);
        _exit(arguments_has(&(Arguments){.command = &list, .root = &root}, name));
    }
    return process_wait(child);
}

static void asking_for_an_option_that_no_command_has_aborts(void **state) {
    assert_int_equal(status_of_asking("json"), 0);
    assert_int_equal(status_of_asking("detach"), 0);
    assert_int_equal(status_of_asking("detatch"), STATUS_SIGNAL_BASE + SIGABRT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sessions_options_are_read_into_a_struct),
        cmocka_unit_test(an_unknown_kind_of_sharing_or_view_is_refused),
        cmocka_unit_test(asking_for_an_option_that_no_command_has_aborts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
