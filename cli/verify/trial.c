#include "cli/verify/trial.h"

#include <signal.h>
#include <string.h>

#include "cli/fs/caller.h"
#include "cli/fs/writable_list.h"
#include "cli/project/project.h"
#include "cli/ui/output.h"
#include "cli/verify/scenario.h"
#include "cli/verify/walls.h"
#include "lib/policy/ceiling.h"

typedef struct {
    const Arguments *arguments;
    LoadedPolicy *loaded;
    Decoys *decoys;
    json_t *rows;
} Trial;

static const Scenario *const scenario_tables[] = {session_scenarios, undo_scenarios, git_scenarios, planted_scenarios};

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

static bool is_wanted(const Trial *trial, const char *check) {
    const StringList *names = &trial->arguments->words;
    return names->count == 0 || list_contains(names, check);
}

static bool is_scenario(const char *check) {
    for (size_t i = 0; i < COUNT_OF(scenario_tables); i++)
        for (const Scenario *scenario = scenario_tables[i]; scenario->check; scenario++)
            if (strcmp(scenario->check, check) == 0)
                return true;
    return false;
}

// Only the probe knows the walls' names, so it is run for any name that is not a scenario's.
static bool check_walls(const Trial *trial, Error *error) {
    const StringList *names = &trial->arguments->words;
    AUTO_LIST StringList wanted = {0};
    for (size_t i = 0; i < names->count; i++)
        if (!is_scenario(names->items[i]))
            list_add(&wanted, names->items[i]);
    if (names->count > 0 && wanted.count == 0)
        return true;
    AUTO_JSON *rows = json_array();
    if (!walls_check(trial->arguments, trial->loaded, trial->decoys, rows, error))
        return false;
    AUTO_LIST StringList made = {0};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        list_add(&made, json_text_at(row, "check"));
        if (is_wanted(trial, json_text_at(row, "check")))
            json_array_append(trial->rows, row);
    }
    for (size_t i = 0; i < wanted.count; i++)
        if (!list_contains(&made, wanted.items[i]))
            return error_set(error, "there is no check called %s; `sandvault verify` names them all", wanted.items[i]);
    return true;
}

static void check_scenarios(const Trial *trial) {
    SceneSetting setting = {
        .decoys = trial->decoys,
        .ceiling = &trial->loaded->ceiling,
        .share = arguments_value(trial->arguments, "share"),
    };
    for (size_t i = 0; i < COUNT_OF(scenario_tables); i++)
        for (const Scenario *scenario = scenario_tables[i]; scenario->check && !interrupted; scenario++)
            if (is_wanted(trial, scenario->check))
                json_array_append_new(trial->rows, scenario_check(scenario, &setting));
}

// Once a folder has been deleted, nothing that the probe wrote is left to beware of.
static void forget_deleted(const char *folder) {
    Error error = {0};
    if (!writable_list_forget(folder, &error))
        output_notice("warning: %s", error.message);
}

static void remove_project(const char *path) {
    AUTO_SERVICE Service service = NO_SERVICE;
    Error error = {0};
    if (!service_connect(&service, &error))
        return;
    const Project *project = projects_find(&service.projects, path);
    if (!project)
        return;
    if (!project_remove_all(&service, project, &error)) {
        output_notice("warning: %s", error.message);
        return;
    }
    forget_deleted(project->shared);
}

static void remove_decoys(Decoys *decoys) {
    AUTO_FREE char *folder = string_copy(decoys->folder);
    if (decoys_remove(decoys))
        forget_deleted(folder);
    else
        output_notice("warning: cannot delete all of the decoys in %s", folder);
}

json_t *trial_run(const Arguments *arguments, LoadedPolicy *loaded, Error *error) {
    const char *parent = find_parent(&loaded->ceiling, error);
    if (!parent)
        return NULL;
    // The list of what was writable is first made from the caller's state, which the scenarios' commands do not see.
    if (!writable_list_current(error))
        return NULL;
    // These are caught so that the decoys are always cleared away.
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        signal(signals[i], note_interrupt);
    AUTO_DECOYS Decoys decoys = NO_DECOYS;
    if (!decoys_create(&decoys, parent, error))
        return NULL;
    AUTO_JSON *rows = json_array();
    Trial trial = {.arguments = arguments, .loaded = loaded, .decoys = &decoys, .rows = rows};
    bool has_run = check_walls(&trial, error);
    if (has_run)
        check_scenarios(&trial);
    remove_project(decoys.project);
    remove_decoys(&decoys);
    if (interrupted) {
        error_set(error, "nothing was verified: interrupted");
        return NULL;
    }
    return has_run ? TAKE(rows) : NULL;
}
