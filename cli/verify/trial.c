#include "cli/verify/trial.h"

#include <string.h>

#include "cli/verify/scenario.h"
#include "cli/verify/stage.h"
#include "cli/verify/walls.h"

typedef struct {
    const Arguments *arguments;
    LoadedPolicy *loaded;
    Decoys *decoys;
    json_t *rows;
} Trial;

static const Scenario *const scenario_tables[] = {session_scenarios, undo_scenarios, git_scenarios, planted_scenarios};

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
        for (const Scenario *scenario = scenario_tables[i]; scenario->check && !stage_is_interrupted(); scenario++)
            if (is_wanted(trial, scenario->check))
                json_array_append_new(trial->rows, scenario_check(scenario, &setting));
}

json_t *trial_run(const Arguments *arguments, LoadedPolicy *loaded, Error *error) {
    AUTO_DECOYS Decoys decoys = NO_DECOYS;
    if (!stage_set(&loaded->ceiling, &decoys, error))
        return NULL;
    // If this fails, the first session makes the account or says why it cannot.
    stage_open_project(&decoys, &(Project){0}, &(Error){0});
    AUTO_JSON *rows = json_array();
    Trial trial = {.arguments = arguments, .loaded = loaded, .decoys = &decoys, .rows = rows};
    bool has_run = check_walls(&trial, error);
    if (has_run)
        check_scenarios(&trial);
    stage_clear(&decoys);
    if (stage_is_interrupted()) {
        error_set(error, "nothing was verified: interrupted");
        return NULL;
    }
    return has_run ? TAKE(rows) : NULL;
}
