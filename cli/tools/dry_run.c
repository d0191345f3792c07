// `tool check --dry-run`: runs each tool's example, and reports where it wrote.
// That needs no trust, since it grants nothing: the tool gets a one-off account, a synthetic workspace, no network, and
// none of the shares or caller's variables that the manifest asks for. The whole workspace is writable, so that a stray
// write shows instead of failing.
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/writable_list.h"
#include "cli/project/project.h"
#include "cli/tools/check.h"
#include "cli/tools/job.h"
#include "cli/tools/workspace.h"
#include "lib/base/file.h"
#include "lib/base/loop.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

enum { MAX_PATHS_SHOWN = 5 };

// Keeps only env.set and the limits. As from any untrusted file, a limit is kept only if it lowers the caller's own.
static json_t *restrict_policy(const json_t *document, const Policy *asked, const Policy *callers) {
    json_t *limits = json_copy(json_object_get(document, "limits"));
    for (const PolicyKey *key = policy_keys; key->name; key++)
        if (text_starts_with(key->name, "limits.") && key_setting(key, asked)->number > check_limit(callers, key))
            json_object_del(limits, key->name + strlen("limits."));
    return json_pack("{so* s{sO*}}", "limits", limits, "env", "set",
                     json_object_get(json_object_get(document, "env"), "set"));
}

// The tool's entry, with the workspace as its only share and in place of the project in its command.
static json_t *restrict_tool(const Check *check, const Tool *tool, const Policy *callers, const char *workspace) {
    json_t *entry = json_deep_copy(rules_find(&check->policy.tools, tool->name)->value);
    json_t *policy = restrict_policy(tool->document, &tool->policy, callers);
    json_object_set_new(policy, "files", json_pack("{s[s]}", "write", workspace));
    json_object_set_new(entry, "policy", policy);
    json_t *command = json_object_get(entry, "command");
    for (size_t i = 0; i < json_array_size(command); i++) {
        const char *below = path_below(json_string_value(json_array_get(command, i)), check->project);
        if (below)
            json_array_set_new(command, i, json_sprintf("%s/%s", workspace, below));
    }
    return entry;
}

// The manifest has every tool in it, since one may call another.
static bool write_manifest(const Check *check, const char *path, const char *workspace, Error *error) {
    const json_t *original = check->file.source.document;
    AUTO_LOADED_POLICY LoadedPolicy callers = {0};
    if (!policy_load(&(PolicyRequest){0}, &callers, error))
        return false;
    AUTO_JSON *manifest = restrict_policy(original, &check->policy, &callers.policy);
    json_t *tools = json_object();
    for (size_t i = 0; i < check->count; i++)
        json_object_set_new(tools, check->tools[i].name,
                            restrict_tool(check, &check->tools[i], &callers.policy, workspace));
    json_object_set_new(manifest, "tools", tools);
    json_object_set(manifest, "workflow", json_object_get(original, "workflow"));
    AUTO_FREE char *text = json_dumps(manifest, 0);
    return file_write_text(AT_FDCWD, path, text, 0600, error);
}

static Job *running_call;
static bool interrupted;

// A signal ends the call and not this process, which has the workspace to remove.
static void interrupt(int signal, void *context) {
    interrupted = true;
    job_signal(running_call, SIGTERM);
}

static void stop_waiting(Job *job) {
    loop_stop();
}

static json_t *call_example(const Check *check, const Tool *tool, const char *manifest, const char *workspace,
                            Error *error) {
    AUTO(job_free) Job job = {.on_end = stop_waiting, .keeps_errors = true};
    const char *template = arguments_value(check->arguments, "template");
    job_name_self(&job, "tool call --ephemeral --offline --input -");
    list_adopt(&job.command, string_format("--directory=%s", workspace));
    list_adopt(&job.command, string_format("--policy=%s", manifest));
    if (template)
        list_adopt(&job.command, string_format("--template=%s", template));
    list_add(&job.command, tool->name);
    AUTO_FREE char *input = tool->example ? json_dumps(tool->example, 0) : string_copy("{}");
    buffer_append_text(&job.input, input);
    if (!job_start(&job, error))
        return NULL;
    running_call = &job;
    loop_run();
    running_call = NULL;
    json_t *answer = json_loadb(buffer_text(&job.output), job.output.length, JSON_ALLOW_NUL, NULL);
    if (!answer)
        error_set(error, "the call gave no answer, and exited with status %d", job.status);
    return answer;
}

static void list_changes(json_t *before, json_t *after, StringList *changed) {
    const char *path = NULL;
    json_t *state = NULL;
    json_object_foreach(after, path, state) {
        if (!json_equal(state, json_object_get(before, path)))
            list_add(changed, path);
    }
    json_object_foreach(before, path, state) {
        if (!json_object_get(after, path))
            list_add(changed, path);
    }
    list_sort(changed);
}

static bool may_write(const Check *check, const Tool *tool, const char *path) {
    for (size_t i = 0; i < tool->policy.files.write.count; i++) {
        AUTO_FREE char *allowed = workspace_relative(check->project, tool->policy.files.write.items[i].text);
        if (allowed && (!allowed[0] || path_below(path, allowed)))
            return true;
    }
    return false;
}

static char *summarise(const StringList *paths) {
    AUTO_BUFFER Buffer text = {0};
    for (size_t i = 0; i < paths->count && i < MAX_PATHS_SHOWN; i++)
        text_append(&text, "%s%s", i ? ", " : "", paths->items[i]);
    if (paths->count > MAX_PATHS_SHOWN)
        text_append(&text, " and %zu more", paths->count - MAX_PATHS_SHOWN);
    return string_format("wrote %s", paths->count ? text.data : "nothing");
}

static void report_failure(Check *check, const Tool *tool, const json_t *answer) {
    const json_t *failure = json_object_get(answer, "error");
    const char *errors = json_text_at(answer, "stderr");
    bool missed_network = tool_uses_network(tool) && strcmp(json_text_at(failure, "code"), "TOOL_FAILED") == 0;
    check_find(check, missed_network ? LEVEL_WARNING : LEVEL_ERROR, tool->name, "its example failed%s: %s%s%.300s",
               missed_network ? ", perhaps because a dry run has no network" : "", json_text_at(failure, "message"),
               errors[0] ? ": " : "", errors);
}

static void report_run(Check *check, const Tool *tool, const json_t *answer, const StringList *changed) {
    AUTO_LIST StringList stray = {0};
    for (size_t i = 0; i < changed->count; i++)
        if (!may_write(check, tool, changed->items[i]))
            list_add(&stray, changed->items[i]);
    const char *result = "ok";
    if (stray.count) {
        AUTO_FREE char *strays = summarise(&stray);
        check_find(check, LEVEL_ERROR, tool->name, "its example %s, outside its policy's files.write", strays);
        result = "STRAY_WRITE";
    }
    const json_t *failure = json_object_get(answer, "error");
    if (failure) {
        report_failure(check, tool, answer);
        result = json_text_at(failure, "code");
    }
    AUTO_FREE char *summary = summarise(changed);
    json_array_append_new(check->dry_runs, json_pack("{ss ss so so so}", "tool", tool->name, "result", result,
                                                     "summary", json_from_text(summary), "wrote",
                                                     json_from_list(changed), "outside", json_from_list(&stray)));
}

// Makes an entry a minute older, so that a write changes its time however coarse the file system's clock is.
static bool backdate(int folder, const char *name, const struct stat *status, void *context, Error *error) {
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = status->st_mtime - 60}};
    utimensat(folder, name, times, AT_SYMLINK_NOFOLLOW);
    return true;
}

static bool make_workspace(const Check *check, const Tool *tool, const char *workspace, Error *error) {
    if (mkdir(workspace, 0755) != 0)
        return error_errno(error, "cannot make %s", workspace);
    AUTO_FOLDER DIR *folder = opendir(workspace);
    if (!folder)
        return error_errno(error, "cannot open %s", workspace);
    if (!workspace_fill(workspace, check->project, tool, error))
        return false;
    return tree_walk(dirfd(folder), backdate, NULL, error);
}

static bool run_in(Check *check, const Tool *tool, const char *scratch, Error *error) {
    AUTO_FREE char *workspace = string_format("%s/workspace", scratch);
    if (!make_workspace(check, tool, workspace, error))
        return false;
    AUTO_FREE char *manifest = string_format("%s/tools.json", scratch);
    if (!write_manifest(check, manifest, workspace, error))
        return false;
    AUTO_JSON *before = workspace_scan(workspace, error);
    if (!before)
        return false;
    AUTO_JSON *answer = call_example(check, tool, manifest, workspace, error);
    if (!answer)
        return false;
    AUTO_JSON *after = workspace_scan(workspace, error);
    if (!after)
        return false;
    AUTO_LIST StringList changed = {0};
    list_changes(before, after, &changed);
    report_run(check, tool, answer, &changed);
    return true;
}

static bool dry_run(Check *check, const Tool *tool, const char *parent, Error *error) {
    if (!tool->example && json_array_size(json_object_get(tool->input, "required"))) {
        check_find(check, LEVEL_ERROR, tool->name, "it has no \"example\" input to run");
        return true;
    }
    AUTO_FREE char *scratch = string_format("%s/sandvault-dry-run.XXXXXX", parent);
    if (!mkdtemp(scratch))
        return error_errno(error, "cannot make %s", scratch);
    if (!run_in(check, tool, scratch, error))
        check_find(check, LEVEL_ERROR, tool->name, "no dry run: %s", error->message);
    if (!tree_remove(AT_FDCWD, scratch, error))
        return false;
    if (!writable_list_forget(scratch, error))
        return false;
    if (interrupted)
        return error_set(error, "interrupted");
    return true;
}

// A temporary folder in which the workspace can be a project of its own. NULL if there is none.
static char *choose_parent(const ProjectList *projects) {
    const char *const folders[] = {getenv("TMPDIR"), "/tmp", "/var/tmp"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_FREE char *real = folders[i] ? realpath(folders[i], NULL) : NULL;
        if (real && place_can_hold_project(projects, real))
            return TAKE(real);
    }
    return NULL;
}

bool check_dry_runs(Check *check, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return error_wrap(error, "--dry-run");
    AUTO_FREE char *parent = choose_parent(&service.projects);
    service_close(&service);
    if (!parent)
        return error_set(error, "--dry-run: set TMPDIR to a folder that you can write and that is in no project");
    static const int stop_signals[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        loop_on_signal(stop_signals[i], interrupt, NULL);
    for (size_t i = 0; i < check->count; i++)
        if (!dry_run(check, &check->tools[i], parent, error))
            return false;
    return true;
}
