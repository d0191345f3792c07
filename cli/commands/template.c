// `sandvault template`: saving, listing and removing templates, and the two steps that run inside a session.
#include "cli/project/template.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/copy.h"
#include "cli/project/acl_share.h"
#include "cli/session/session.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"
#include "lib/base/units.h"

// A template that is being saved, and one that is being deleted. No template's own name starts with a dot.
#define DRAFT_NAME ".draft"
#define OLD_NAME ".spent"
// Before a template's name, while a file system that cannot exchange two names has it make way for its successor.
#define REPLACED_PREFIX ".replaced-"

// One save or removal.
typedef struct {
    const Arguments *arguments;
    const char *name;
    int templates; // their folder, locked
    bool exists;
    Project project;
    bool is_accounts; // the copy of the home belongs to the project's account
} TemplateJob;

static bool recover_replaced(int folder, Error *error) {
    AUTO_LIST StringList names = {0};
    if (!tree_list_names(folder, &names))
        return error_errno(error, "cannot list the templates");
    for (size_t i = 0; i < names.count; i++) {
        const char *old_name = names.items[i];
        if (!text_starts_with(old_name, REPLACED_PREFIX))
            continue;
        if (!transaction_recover(folder, old_name + strlen(REPLACED_PREFIX), old_name))
            return error_errno(error, "cannot bring back the template in %s", old_name);
        if (!tree_remove(folder, old_name, error))
            return false;
    }
    return true;
}

// Also clears away what a crash left.
static int lock_templates(Error *error) {
    AUTO_CLOSE int folder = caller_lock_state(TEMPLATES_FOLDER, error);
    if (folder < 0)
        return -1;
    if (!recover_replaced(folder, error))
        return -1;
    if (!tree_remove(folder, DRAFT_NAME, error))
        return -1;
    if (!tree_remove(folder, OLD_NAME, error))
        return -1;
    return descriptor_take(&folder);
}

static bool plan(void *context, Error *error) {
    TemplateJob *job = context;
    if (!template_check_name(job->name, error))
        return false;
    job->templates = lock_templates(error);
    if (job->templates < 0)
        return false;
    job->exists = faccessat(job->templates, job->name, F_OK, 0) == 0;
    return true;
}

static void unlock(void *job) {
    descriptor_close(&((TemplateJob *)job)->templates);
}

static bool check_removable(const TemplateJob *job, Error *error) {
    AUTO_FREE char *path = string_format("%s/" TEMPLATES_FOLDER "/%s", caller_state_folder(), job->name);
    return transaction_check_removable(path, error);
}

static char *draft_path(const char *below) {
    return string_format("%s/" TEMPLATES_FOLDER "/" DRAFT_NAME "/%s", caller_state_folder(), below);
}

// The copying session gets nothing of the project's policy but its limits: no variable, host or other share.
static bool share_draft_alone(Session *session, Error *error) {
    Policy *policy = &session->loaded.policy;
    RuleList *dropped[] = {&policy->files.read, &policy->files.write, &policy->env.pass, &policy->env.set,
                           &policy->network.publish};
    for (size_t i = 0; i < COUNT_OF(dropped); i++)
        rules_free(dropped[i]);
    session->read_only = true;
    Layer layer = {LAYER_BASE, "base"};
    if (!policy_add(policy, "network.offline", "true", layer, error))
        return false;
    return policy_add(policy, "snapshot", "false", layer, error);
}

// Only the account can read its home, so a session of its own does the copying.
static bool copy_home(TemplateJob *job, Error *error) {
    AUTO_FREE char *target = draft_path(job->project.account);
    if (!caller_make_folders(target, error))
        return false;
    AUTO_SESSION Session session = session_new(job->arguments);
    session.adjust = share_draft_alone;
    session.own_share = target;
    list_split(&session.launch.command, LAYOUT_PROGRAMS "/sandvault template pack --", ' ');
    list_add(&session.launch.command, target);
    int status = session_run(&session, error);
    if (status == COMMAND_FAILED)
        return false;
    if (status != 0)
        return error_set(error, "the home could not be copied");
    job->is_accounts = session.plan.sharing == SHARING_ACL;
    return true;
}

static bool add_size(int folder, const char *name, const struct stat *status, void *total, Error *error) {
    if (S_ISREG(status->st_mode))
        *(json_int_t *)total += status->st_size;
    return true;
}

static bool write_metadata(int draft, const Project *project, Error *error) {
    json_int_t size = 0;
    tree_walk(draft, add_size, &size, error);
    AUTO_FREE char *now = units_format_time(time(NULL));
    AUTO_JSON *metadata =
        json_pack("{si ss so ss sI}", "version", TEMPLATE_VERSION, "home", project->account, "project",
                  json_from_text(project_label(project->path)), "saved", now, "bytes", size);
    AUTO_FREE char *text = json_dumps(metadata, JSON_INDENT(2));
    return file_replace(draft, TEMPLATE_METADATA, text, strlen(text), 0600, error);
}

static bool find_used_project(const Arguments *arguments, Project *project, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    AUTO_PLACE Place place = {0};
    if (!service_connect(&service, error))
        return false;
    if (!place_find(&service.projects, arguments_value(arguments, "directory"), &place, error))
        return false;
    if (!place.known)
        return error_set(error, "%s has no home yet; set one up with `sandvault shell`", project_label(place.project));
    *project = *place.known;
    return true;
}

static bool check_save(void *context, Error *error) {
    TemplateJob *job = context;
    if (!find_used_project(job->arguments, &job->project, error))
        return false;
    return check_removable(job, error);
}

static char *ask_to_replace(void *context) {
    const TemplateJob *job = context;
    return job->exists ? string_format("Replace the template %s?", job->name) : NULL;
}

static bool write_draft(void *context, Transaction *transaction, Error *error) {
    TemplateJob *job = context;
    if (!copy_home(job, error))
        return false;
    sync_set_add_file_system(&transaction->unsynced, job->templates);
    return true;
}

static void remove_draft(void *job) {
    tree_remove(((TemplateJob *)job)->templates, DRAFT_NAME, &(Error){0});
}

static bool finish_draft(const TemplateJob *job, Transaction *transaction, Error *error) {
    AUTO_CLOSE int draft = tree_open(job->templates, DRAFT_NAME);
    AUTO_CLOSE int home = tree_open(draft, job->project.account);
    if (home < 0)
        return error_errno(error, "cannot open the copy of the home");
    // Through an idmapped mount, what the account wrote is the caller's already.
    if (job->is_accounts && !acl_share_take_back(&job->project, home, transaction, error))
        return false;
    if (!write_metadata(draft, &job->project, error))
        return false;
    sync_set_add(&transaction->unsynced, draft);
    return transaction_sync(transaction, error);
}

static bool publish(void *context, Transaction *transaction, Error *error) {
    TemplateJob *job = context;
    AUTO_FREE char *old_name = string_format(REPLACED_PREFIX "%s", job->name);
    bool is_published = finish_draft(job, transaction, error);
    if (is_published)
        is_published = transaction_replace(transaction, job->templates, DRAFT_NAME, job->name, old_name, error);
    remove_draft(job);
    return is_published;
}

static int save(const Arguments *arguments, Error *error) {
    static const TransactionSteps steps = {plan,        check_save,   ask_to_replace, unlock,
                                           write_draft, remove_draft, publish};
    TemplateJob job = {.arguments = arguments, .name = arguments_word(arguments, 0), .templates = -1};
    bool is_saved = transaction_run(&steps, &job, arguments, error);
    unlock(&job);
    if (!is_saved)
        return COMMAND_FAILED;
    output_line(stdout, COLOUR_NONE, "Saved. To start from it: sandvault shell --ephemeral --template %s", job.name);
    return 0;
}

static int list(const Arguments *arguments, Error *error) {
    AUTO_JSON *templates = template_list();
    AUTO_JSON *rows = json_array();
    for (size_t i = 0; i < json_array_size(templates); i++) {
        const json_t *metadata = json_array_get(templates, i);
        json_int_t bytes = json_integer_at(metadata, "bytes");
        AUTO_FREE char *size = units_format_size((uint64_t)bytes);
        json_array_append_new(rows, json_pack("{ss ss ss sI ss}", "name", json_text_at(metadata, "name"), "saved",
                                              json_text_at(metadata, "saved"), "size", size, "bytes", bytes, "project",
                                              json_text_at(metadata, "project")));
    }
    output_rows(arguments, rows, (const char *[]){"name", "saved", "size", "project", NULL},
                "You have no templates. `sandvault template save NAME` keeps this project's home as one.");
    return 0;
}

static bool check_remove(void *context, Error *error) {
    const TemplateJob *job = context;
    if (!job->exists)
        return error_set(error, "you have no template '%s'; see: sandvault template list", job->name);
    return check_removable(job, error);
}

static char *ask_to_remove(void *job) {
    return string_format("Remove the template %s?", ((TemplateJob *)job)->name);
}

static bool delete_template(void *context, Transaction *transaction, Error *error) {
    const TemplateJob *job = context;
    // Renamed first, so that a crash cannot leave half a template under its name.
    if (renameat(job->templates, job->name, job->templates, OLD_NAME) != 0)
        return error_errno(error, "cannot remove %s", job->name);
    sync_set_add(&transaction->unsynced, job->templates);
    if (!transaction_sync(transaction, error))
        return false;
    return tree_remove(job->templates, OLD_NAME, error);
}

static int remove_template(const Arguments *arguments, Error *error) {
    static const TransactionSteps steps = {plan, check_remove, ask_to_remove, unlock, .act = delete_template};
    TemplateJob job = {.arguments = arguments, .name = arguments_word(arguments, 0), .templates = -1};
    bool is_removed = transaction_run(&steps, &job, arguments, error);
    unlock(&job);
    if (!is_removed)
        return COMMAND_FAILED;
    output_line(stdout, COLOUR_NONE, "Removed %s.", job.name);
    return 0;
}

static bool copy_inside(const char *from, const char *to, Error *error) {
    if (!getenv("SANDVAULT_SESSION") || !from || !to)
        return error_set(error, "this is a step that sandvault runs inside a session");
    AUTO_CLOSE int source = tree_open(AT_FDCWD, from);
    if (source < 0)
        return error_errno(error, "cannot copy %s", from);
    AUTO_CLOSE int target = tree_open(AT_FDCWD, to);
    if (target < 0)
        return error_errno(error, "cannot copy %s", from);
    return copy_tree(source, target, error);
}

static int pack(const Arguments *arguments, Error *error) {
    if (!copy_inside(getenv("HOME"), arguments_word(arguments, 0), error))
        return COMMAND_FAILED;
    return 0;
}

static void report_exec_failure(const Error *error, void *context) {
    output_notice("%s", error->message);
}

// Moves what `from` holds into `to`, except where something is there already.
static bool move_missing(int from, int to, Error *error) {
    AUTO_LIST StringList names = {0};
    if (!tree_list_names(from, &names))
        return error_errno(error, "cannot list the template");
    for (char **name = names.items; name && *name; name++) {
        if (copy_rename(from, *name, to, *name))
            continue;
        if (errno != EEXIST)
            return error_errno(error, "cannot put %s in the home", *name);
        AUTO_CLOSE int inner_from = tree_open(from, *name);
        AUTO_CLOSE int inner_to = tree_open(to, *name);
        if (inner_from >= 0 && inner_to >= 0 && !move_missing(inner_from, inner_to, error))
            return false;
    }
    return true;
}

// The home has the caller's dotfiles and settings by now, and those win.
static bool fill_home(const char *template, Error *error) {
    const char *home = getenv("HOME");
    AUTO_FREE char *draft = string_format("%s/.sandvault-template", home ? home : "");
    if (getenv("SANDVAULT_SESSION"))
        mkdir(draft, 0700);
    if (!copy_inside(template, draft, error))
        return false;
    AUTO_CLOSE int from = tree_open(AT_FDCWD, draft);
    AUTO_CLOSE int to = tree_open(AT_FDCWD, home);
    if (!move_missing(from, to, error))
        return false;
    return tree_remove(AT_FDCWD, draft, error);
}

static int unpack(const Arguments *arguments, Error *error) {
    if (!fill_home(arguments_word(arguments, 0), error))
        return COMMAND_FAILED;
    Spawn spawn = spawn_new((const char *const *)arguments->words.items + 1);
    spawn.keeps_signals = true;
    spawn.on_failure = report_exec_failure;
    spawn_become(&spawn);
}

static const Option save_options[] = {
    {"directory", 'C', "DIR", "the project that holds this folder"},
    {"share", 0, "idmap|acl", "how the session that copies shares its folders"},
    {0},
};

static const Command command_save = {
    .name = "save",
    .usage = "[--yes] NAME",
    .summary = "keep the home of this project's account as a template",
    .details = "All that is in the home is kept, logins included; `sandvault tool check` scans templates for them.",
    .examples = "sandvault run -- npm install --global --prefix '~/.local' typescript\nsandvault template save node",
    .options = {yes_options, save_options},
    .minimum_words = 1,
    .maximum_words = 1,
    .run = save,
};

static const Command command_list = {
    .name = "list",
    .usage = "[--json]",
    .summary = "list your templates",
    .examples = "sandvault template list",
    .options = {json_options},
    .run = list,
};

static const Command command_remove = {
    .name = "remove",
    .usage = "[--yes] NAME",
    .summary = "remove a template",
    .examples = "sandvault template remove --yes node",
    .options = {yes_options},
    .minimum_words = 1,
    .maximum_words = 1,
    .run = remove_template,
};

static const Command command_pack = {
    .name = "pack",
    .usage = "FOLDER",
    .summary = "inside a session: copy the home into an empty folder",
    .examples = "sandvault template pack /tmp/copy",
    .minimum_words = 1,
    .maximum_words = 1,
    .is_hidden = true,
    .run = pack,
};

static const Command command_unpack = {
    .name = "unpack",
    .usage = "-- FOLDER CMD...",
    .summary = "inside a session: copy a folder into the home, and run a command",
    .examples = "sandvault template unpack -- /tmp/copy sh",
    .minimum_words = 2,
    .maximum_words = SIZE_MAX,
    .is_hidden = true,
    .run = unpack,
};

const Command command_template = {
    .name = "template",
    .usage = "COMMAND",
    .summary = "save, list or remove the homes that ephemeral sessions start from",
    .examples = "sandvault template save node\nsandvault run --ephemeral --template node -- tsc",
    .subcommands =
        (const Command *const[]){&command_save, &command_list, &command_remove, &command_pack, &command_unpack, NULL},
};
