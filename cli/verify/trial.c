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

enum { TIME_LIMIT_MS = 60000, PROCESS_LIMIT = 24, LONGEST_OUTPUT = 1 << 20 };

typedef struct {
    const Arguments *arguments;
    LoadedPolicy *loaded;
    Decoys *decoys;
    StringList command, waived;
} Trial;

static volatile sig_atomic_t interrupted;

static void note_interrupt(int signal) {
    interrupted = 1;
}

// The home, unless the ceiling keeps projects elsewhere.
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

static void lower(Setting *setting, uint64_t most) {
    if (!setting->present || setting->number > most)
        *setting = (Setting){.present = true, .number = most, .layer = {LAYER_BASE, "verify"}};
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

// Nothing here widens the policy, but for the decoy to share. What would hand over something real is taken out.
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
        file_read_descriptor(fileno(file), LONGEST_OUTPUT, text, &(Error){0});
}

static void close_file(FILE **file) {
    if (*file)
        fclose(*file);
}

// Runs the probe from a child with no input, and returns what it printed.
static json_t *probe(Trial *trial, int (*run)(Trial *trial, Error *error), Error *error) {
    AUTO(close_file) FILE *output = tmpfile();
    AUTO(close_file) FILE *errors = tmpfile();
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    fflush(NULL);
    pid_t child = output && errors ? fork() : -1;
    if (child == 0) {
        if (dup2(nothing, STDIN_FILENO) < 0 || dup2(fileno(output), STDOUT_FILENO) < 0 ||
            dup2(fileno(errors), STDERR_FILENO) < 0)
            _exit(STATUS_REFUSED);
        int status = run(trial, error);
        dprintf(STDERR_FILENO, "%s", status == COMMAND_FAILED ? error->message : "");
        _exit(status == COMMAND_FAILED ? STATUS_REFUSED : status);
    }
    if (child < 0) {
        error_errno(error, "cannot start the probe");
        return NULL;
    }
    int status = process_wait(child);
    AUTO_BUFFER Buffer printed = {0};
    AUTO_BUFFER Buffer complaint = {0};
    read_back(output, &printed);
    read_back(errors, &complaint);
    AUTO_JSON *results = status == 0 && !interrupted ? json_loads(buffer_text(&printed), 0, NULL) : NULL;
    if (json_object_size(results) == 0) {
        error_set(error, "nothing was verified: %s",
                  interrupted        ? "interrupted"
                  : complaint.length ? complaint.data
                                     : "the probe failed");
        return NULL;
    }
    // The probe knows only that it started a process. Whether that outlived the probe shows from here.
    json_object_set_new(json_object_get(results, "lifetime"), "succeeded",
                        json_boolean(decoys_collect_straggler(trial->decoys)));
    return TAKE(results);
}

static void remove_project(const char *path) {
    AUTO_SERVICE Service service = NO_SERVICE;
    Error error = {0};
    const Project *project = service_connect(&service, &error) ? projects_find(&service.projects, path) : NULL;
    if (project && !project_remove_all(&service, project, &error))
        output_notice("warning: %s", error.message);
}

json_t *trial_run(const Arguments *arguments, LoadedPolicy *loaded, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    const char *parent =
        service_connect(&service, error) ? choose_parent(&loaded->ceiling, &service.projects, error) : NULL;
    service_close(&service);
    // So that the decoys are always cleared away.
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        signal(signals[i], note_interrupt);
    AUTO_DECOYS Decoys decoys = NO_DECOYS;
    if (!parent || !decoys_create(&decoys, parent, error))
        return NULL;
    Trial trial = {arguments, loaded, &decoys};
    waive_what_is_allowed(&trial);
    adapt_policy(&trial);
    list_add(&trial.command, LAYOUT_PROGRAMS "/sandvault-probe");
    list_extend(&trial.command, &decoys.targets);
    AUTO_JSON *outside = probe(&trial, run_outside, error);
    AUTO_JSON *inside = outside ? probe(&trial, run_inside, error) : NULL;
    remove_project(decoys.project);
    json_t *rows = inside ? judge_attempts(outside, inside, &trial.waived) : NULL;
    list_free(&trial.command);
    list_free(&trial.waived);
    return rows;
}
