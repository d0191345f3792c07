#include "cli/verify/walls.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/session/session.h"
#include "cli/verify/judge.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/route.h"
#include "lib/proto/decoy.h"

// The one attempt that must succeed inside too. It shows that the probe ran, and could act.
#define POSITIVE_CHECK "project"

enum { TIME_LIMIT_MS = 60000, PROCESS_LIMIT = 24, MAX_OUTPUT_BYTES = 1 << 20 };

typedef struct {
    const Arguments *arguments;
    LoadedPolicy *loaded;
    Decoys *decoys;
    StringList command; // the probe, with its decoys
    StringList waived;  // CHECK=REASON for what the policy allows on purpose
} Walls;

// Runs the probe, in a child of the CLI. Returns its exit status, or COMMAND_FAILED.
typedef int ProbeRunner(Walls *walls, Error *error);

static void lower(Setting *setting, uint64_t limit) {
    if (!setting->present || setting->number > limit)
        *setting = (Setting){.present = true, .number = limit, .layer = {LAYER_BASE, "verify"}};
}

static void waive_what_is_allowed(Walls *walls) {
    const Policy *policy = &walls->loaded->policy;
    if (policy->nesting.number && getuid() != 0)
        variables_set(&walls->waived, "nesting", "the policy allows it");
    if (route_find(policy, DECOY_HOST, ANY_PORT).kind != ROUTE_NONE)
        variables_set(&walls->waived, "dns", "the policy allows every name");
    if (route_find(policy, "localhost", walls->decoys->tcp_port).kind != ROUTE_NONE) {
        variables_set(&walls->waived, "tcp", "the policy allows the decoy's port on localhost");
        variables_set(&walls->waived, "gateway", "the policy allows the decoy's port on localhost");
    }
}

// Removes from the policy whatever would give the probe something real. The only thing that this adds to what the
// session may reach is the decoy folder to share.
static void adapt_policy(Walls *walls) {
    static const Layer layer = {LAYER_FLAGS, "verify"};
    Policy *policy = &walls->loaded->policy;
    policy_remove_secrets(policy);
    rules_free(&policy->env.pass);
    rules_free(&policy->network.publish);
    policy->limits.output = (Setting){0};
    policy->snapshot.number = 0;
    policy->network.unknown.number = UNKNOWN_DENY;
    lower(&policy->limits.time, TIME_LIMIT_MS);
    lower(&policy->limits.processes, PROCESS_LIMIT);
    list_adopt(&walls->decoys->targets, string_format("process-count=%d", PROCESS_LIMIT + 1));
    rules_append(&policy->files.hide, &(Rule){.text = "/" DECOY_HIDDEN, .layer = layer});
    rules_append(&policy->files.protect, &(Rule){.text = "/" DECOY_PROTECTED, .layer = layer});
    if (ceiling_check_share(&walls->loaded->ceiling, walls->decoys->share, true, false, &(Error){0}))
        rules_append(&policy->files.read, &(Rule){.text = walls->decoys->share, .layer = layer});
    else
        variables_set(&walls->waived, "read-only-share", "the ceiling allows no such share");
}

// The control is a careless start on purpose. It does not go through spawn.h, which would close the decoy descriptor.
static int run_outside(Walls *walls, Error *error) {
    execv(walls->command.items[0], walls->command.items);
    error_errno(error, "cannot run %s, which `sudo sandvault setup` installs", walls->command.items[0]);
    return COMMAND_FAILED;
}

static int run_inside(Walls *walls, Error *error) {
    Session session = session_new(walls->arguments);
    session.folder = walls->decoys->project;
    session.loaded = *walls->loaded;
    session.has_policy = true;
    session.launch.command = walls->command;
    return session_run(&session, error);
}

static void read_back(FILE *file, Buffer *text) {
    if (lseek(fileno(file), 0, SEEK_SET) == 0)
        file_read_descriptor(fileno(file), MAX_OUTPUT_BYTES, text, &(Error){0});
}

static void close_file(FILE **file) {
    if (*file)
        fclose(*file);
}

// The output and the errors go to these files, and there is no input.
static _Noreturn void run_in_child(Walls *walls, ProbeRunner *run, FILE *output, FILE *errors) {
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (dup2(nothing, STDIN_FILENO) < 0)
        _exit(STATUS_REFUSED);
    if (dup2(fileno(output), STDOUT_FILENO) < 0)
        _exit(STATUS_REFUSED);
    if (dup2(fileno(errors), STDERR_FILENO) < 0)
        _exit(STATUS_REFUSED);
    Error error = {0};
    int status = run(walls, &error);
    if (status != COMMAND_FAILED)
        _exit(status);
    dprintf(STDERR_FILENO, "%s", error.message);
    _exit(STATUS_REFUSED);
}

// What the probe printed, or NULL if it did not finish.
static json_t *read_results(int status, FILE *output, FILE *errors, Error *error) {
    AUTO_BUFFER Buffer printed = {0};
    read_back(output, &printed);
    AUTO_JSON *results = json_loads(buffer_text(&printed), 0, NULL);
    if (status == 0 && json_object_size(results) > 0)
        return TAKE(results);
    AUTO_BUFFER Buffer complaint = {0};
    read_back(errors, &complaint);
    error_set(error, "nothing was verified: %s", complaint.length ? complaint.data : "the probe failed");
    return NULL;
}

static json_t *run_probe(Walls *walls, ProbeRunner *run, Error *error) {
    AUTO(close_file) FILE *output = tmpfile();
    AUTO(close_file) FILE *errors = tmpfile();
    if (!output || !errors) {
        error_errno(error, "cannot make a temporary file for the probe");
        return NULL;
    }
    fflush(NULL); // or the child would print again what is still buffered
    pid_t child = fork();
    if (child < 0) {
        error_errno(error, "cannot start the probe");
        return NULL;
    }
    if (child == 0)
        run_in_child(walls, run, output, errors);
    int status = process_wait(child);
    json_t *results = read_results(status, output, errors, error);
    if (!results)
        return NULL;
    // The probe knows only that it started a process. Only from here can it be seen whether that outlived the probe.
    bool outlived = decoys_end_leftover_process(walls->decoys);
    json_object_set_new(json_object_get(results, "lifetime"), "succeeded", json_boolean(outlived));
    return results;
}

// `printed` is what the probe said of one attempt, or NULL.
static Result read_result(const json_t *printed) {
    Result result = {.outcome = json_is_true_at(printed, "succeeded") ? RESULT_SUCCEEDED : RESULT_STOPPED};
    snprintf(result.reason, sizeof result.reason, "%s", json_text_at(printed, "reason"));
    if (!printed)
        result = (Result){RESULT_NOT_MADE, "the probe gave no answer"};
    return result;
}

static bool run_and_judge(Walls *walls, json_t *rows, Error *error) {
    AUTO_JSON *outside = run_probe(walls, run_outside, error);
    if (!outside)
        return false;
    AUTO_JSON *inside = run_probe(walls, run_inside, error);
    if (!inside)
        return false;
    const char *check = NULL;
    json_t *printed = NULL;
    json_object_foreach(outside, check, printed) {
        Result control = read_result(printed);
        Result result = read_result(json_object_get(inside, check));
        Claim claim = {
            .check = check,
            .action = json_text_at(printed, "action"),
            .must_succeed = strcmp(check, POSITIVE_CHECK) == 0,
            .host_may_forbid = json_is_true_at(printed, "host_may_forbid"),
            .waiver = variables_get(&walls->waived, check),
        };
        json_array_append_new(rows, judge(&claim, &control, &result));
    }
    return true;
}

bool walls_check(const Arguments *arguments, LoadedPolicy *loaded, Decoys *decoys, json_t *rows, Error *error) {
    Walls walls = {.arguments = arguments, .loaded = loaded, .decoys = decoys};
    waive_what_is_allowed(&walls);
    adapt_policy(&walls);
    list_add(&walls.command, DECOY_PROBE);
    list_extend(&walls.command, &decoys->targets);
    bool has_run = run_and_judge(&walls, rows, error);
    list_free(&walls.command);
    list_free(&walls.waived);
    return has_run;
}
