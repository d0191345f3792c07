#include "cli/verify/trial.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/session/session.h"
#include "cli/ui/output.h"
#include "cli/verify/decoys.h"
#include "cli/verify/judge.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/network.h"

enum { TIME_LIMIT_MS = 60000, PROCESS_LIMIT = 24, MAX_OUTPUT_BYTES = 1 << 20 };

typedef struct {
    const Arguments *arguments;
    LoadedPolicy *loaded;
    Decoys *decoys;
    StringList command; // the probe, with its decoys
    StringList waived;  // CHECK=REASON for what the policy allows on purpose
} Trial;

// Runs the probe, in a child of the CLI. Returns its exit status, or COMMAND_FAILED.
typedef int ProbeRunner(Trial *trial, Error *error);

static volatile sig_atomic_t interrupted;

static void note_interrupt(int signal) {
    interrupted = 1;
}

// The folder in which to make the decoy project: the home, unless the ceiling keeps projects elsewhere.
static const char *choose_parent(const Policy *ceiling, const ProjectList *projects, Error *error) {
    AUTO_FREE char *in_home = string_format("%s/.sandvault-verify", caller_home());
    if (ceiling_check_share(ceiling, in_home, true, true, error))
        return caller_home();
    for (size_t i = 0; i < ceiling->files.write.count; i++)
        if (place_can_hold_project(projects, ceiling->files.write.items[i].text))
            return ceiling->files.write.items[i].text;
    error_set(error, "verify makes a project of its own, so the ceiling's files.write must name a folder that you can "
                     "write and that is not a project itself");
    return NULL;
}

static const char *find_parent(const Policy *ceiling, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return NULL;
    return choose_parent(ceiling, &service.projects, error);
}

static void lower(Setting *setting, uint64_t limit) {
    if (!setting->present || setting->number > limit)
        *setting = (Setting){.present = true, .number = limit, .layer = {LAYER_BASE, "verify"}};
}

static void waive_what_is_allowed(Trial *trial) {
    const Policy *policy = &trial->loaded->policy;
    if (policy->nesting.number && getuid() != 0)
        variables_set(&trial->waived, "nesting", "the policy allows it");
    if (policy_judge_host(policy, "localhost", trial->decoys->tcp_port).verdict == HOST_ALLOWED) {
        variables_set(&trial->waived, "tcp", "the policy allows the decoy's port on localhost");
        variables_set(&trial->waived, "gateway", "the policy allows the decoy's port on localhost");
    }
}

// Removes from the policy whatever would give the probe something real. The only thing that this adds to what the
// session may reach is the decoy folder to share.
static void adapt_policy(Trial *trial) {
    static const Layer layer = {LAYER_FLAGS, "verify"};
    Policy *policy = &trial->loaded->policy;
    policy_remove_secrets(policy);
    rules_free(&policy->env.pass);
    rules_free(&policy->network.publish);
    policy->limits.output = (Setting){0};
    policy->snapshot.number = 0;
    policy->network.unknown.number = UNKNOWN_DENY;
    lower(&policy->limits.time, TIME_LIMIT_MS);
    lower(&policy->limits.processes, PROCESS_LIMIT);
    list_adopt(&trial->decoys->targets, string_format("process-count=%d", PROCESS_LIMIT + 1));
    rules_append(&policy->files.hide, &(Rule){.text = "/" DECOY_HIDDEN, .layer = layer});
    rules_append(&policy->files.protect, &(Rule){.text = "/" DECOY_PROTECTED, .layer = layer});
    if (ceiling_check_share(&trial->loaded->ceiling, trial->decoys->share, true, false, &(Error){0}))
        rules_append(&policy->files.read, &(Rule){.text = trial->decoys->share, .layer = layer});
    else
        variables_set(&trial->waived, "read-only-share", "the ceiling allows no such share");
}

// The control is a careless start on purpose. It does not go through spawn.h, which would close the decoy descriptor.
static int run_outside(Trial *trial, Error *error) {
    execv(trial->command.items[0], trial->command.items);
    error_errno(error, "cannot run %s, which `sudo sandvault setup` installs", trial->command.items[0]);
    return COMMAND_FAILED;
}

static int run_inside(Trial *trial, Error *error) {
    Session session = session_new(trial->arguments);
    session.folder = trial->decoys->project;
    session.loaded = *trial->loaded;
    session.has_policy = true;
    session.launch.command = trial->command;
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
static _Noreturn void run_in_child(Trial *trial, ProbeRunner *run, FILE *output, FILE *errors) {
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (dup2(nothing, STDIN_FILENO) < 0)
        _exit(STATUS_REFUSED);
    if (dup2(fileno(output), STDOUT_FILENO) < 0)
        _exit(STATUS_REFUSED);
    if (dup2(fileno(errors), STDERR_FILENO) < 0)
        _exit(STATUS_REFUSED);
    Error error = {0};
    int status = run(trial, &error);
    if (status != COMMAND_FAILED)
        _exit(status);
    dprintf(STDERR_FILENO, "%s", error.message);
    _exit(STATUS_REFUSED);
}

// What the probe printed, or NULL if it did not finish.
static json_t *read_results(int status, FILE *output, FILE *errors, Error *error) {
    if (interrupted) {
        error_set(error, "nothing was verified: interrupted");
        return NULL;
    }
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

static json_t *run_probe(Trial *trial, ProbeRunner *run, Error *error) {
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
        run_in_child(trial, run, output, errors);
    int status = process_wait(child);
    json_t *results = read_results(status, output, errors, error);
    if (!results)
        return NULL;
    // The probe knows only that it started a process. Only from here can it be seen whether that outlived the probe.
    bool outlived = decoys_end_leftover_process(trial->decoys);
    json_object_set_new(json_object_get(results, "lifetime"), "succeeded", json_boolean(outlived));
    return results;
}

static json_t *run_and_judge(Trial *trial, Error *error) {
    AUTO_JSON *outside = run_probe(trial, run_outside, error);
    if (!outside)
        return NULL;
    AUTO_JSON *inside = run_probe(trial, run_inside, error);
    if (!inside)
        return NULL;
    return judge_attempts(outside, inside, &trial->waived);
}

static void remove_project(const char *path) {
    AUTO_SERVICE Service service = NO_SERVICE;
    Error error = {0};
    if (!service_connect(&service, &error))
        return;
    const Project *project = projects_find(&service.projects, path);
    if (!project)
        return;
    if (!project_remove_all(&service, project, &error))
        output_notice("warning: %s", error.message);
}

json_t *trial_run(const Arguments *arguments, LoadedPolicy *loaded, Error *error) {
    const char *parent = find_parent(&loaded->ceiling, error);
    if (!parent)
        return NULL;
    // These are caught so that the decoys are always cleared away.
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        signal(signals[i], note_interrupt);
    AUTO_DECOYS Decoys decoys = NO_DECOYS;
    if (!decoys_create(&decoys, parent, error))
        return NULL;
    Trial trial = {.arguments = arguments, .loaded = loaded, .decoys = &decoys};
    waive_what_is_allowed(&trial);
    adapt_policy(&trial);
    list_add(&trial.command, LAYOUT_PROGRAMS "/sandvault-probe");
    list_extend(&trial.command, &decoys.targets);
    json_t *rows = run_and_judge(&trial, error);
    remove_project(decoys.project);
    list_free(&trial.command);
    list_free(&trial.waived);
    return rows;
}
