#include "cli/snapshot/risk_watch.h"

#include <fnmatch.h>
#include <string.h>

#include "cli/git/config.h"
#include "cli/snapshot/search_path.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

// False if the path was there already.
static bool note(json_t *paths, const char *path, Risk risk) {
    AUTO_BUFFER Buffer folded = {0};
    risk_fold(path, &folded);
    if (json_object_get(paths, buffer_text(&folded)))
        return false;
    json_object_set_new_nocheck(paths, buffer_text(&folded), json_integer(risk));
    return true;
}

void risk_watch_add(RiskWatch *watch, const char *path, Risk risk) {
    // Links to follow and folders to list. A list and not recursion, since a chain of them has no limit.
    AUTO_LIST StringList pending = {0};
    list_add(&pending, path);
    for (size_t i = 0; i < pending.count; i++) {
        AUTO_LIST StringList way = {0};
        AUTO_FREE char *target = risk_tree_resolve(watch->tree, pending.items[i], &way);
        for (size_t k = 0; k < way.count; k++)
            note(watch->ways, way.items[k], risk);
        if (!target || !note(watch->targets, target, risk))
            continue;
        list_add(&watch->places, target);
        AUTO_LIST StringList unwatched = {0};
        risk_tree_list(watch->tree, target, strcmp(target, ".") == 0 ? &unwatched : &pending, &pending);
    }
}

void risk_watch_link(RiskWatch *watch, const char *path) {
    Risk risk = risk_classify(path, false);
    if (!risk && risk_watch_look_up(watch, path, false) == RISK_PROGRAM)
        risk_watch_add(watch, path, RISK_PROGRAM);
    if (!risk)
        return;
    // A link that stands for a folder of output, such as .venv, leads to no settings.
    AUTO_FREE char *target = risk_tree_resolve(watch->tree, path, NULL);
    bool is_folder = target && risk_tree_kind(watch->tree, target) == ENTRY_FOLDER;
    if (!is_folder || path_name(path)[0] != '.' || risk_classify_below(path))
        risk_watch_add(watch, path, risk);
}

void risk_watch_relative(RiskWatch *watch, const char *folder) {
    for (size_t i = 0; i < watch->anywhere.count; i++) {
        const char *rest = path_below(watch->anywhere.items[i], path_name(folder));
        if (!rest)
            continue;
        AUTO_FREE char *path = path_join(folder, rest);
        risk_watch_add(watch, path, RISK_PROGRAM);
    }
}

void risk_watch_all_links(RiskWatch *watch) {
    AUTO_LIST StringList folders = {0};
    list_add(&folders, ".");
    for (size_t i = 0; i < folders.count; i++) {
        const char *folder = folders.items[i];
        const char *inside = risk_inside_git(folder);
        risk_watch_relative(watch, folder);
        if (risk_is_package_folder(path_name(folder)) || (inside && strcmp(path_name(inside), "objects") == 0))
            continue;
        AUTO_LIST StringList links = {0};
        risk_tree_list(watch->tree, folder, &folders, &links);
        for (size_t k = 0; k < links.count; k++) {
            risk_watch_relative(watch, links.items[k]);
            risk_watch_link(watch, links.items[k]);
        }
    }
}

static void watch_git_settings(RiskWatch *watch) {
    static const struct {
        const char *key, *start; // a pattern, and the folder that a relative value starts from
        Risk risk;
    } settings[] = {
        {"core.hookspath", ".", RISK_GIT_HOOK},
        {"core.fsmonitor", ".", RISK_GIT_HOOK},
        {"include.path", ".git", RISK_GIT_CONFIG},
        {"includeif.*.path", ".git", RISK_GIT_CONFIG},
    };
    AUTO_BUFFER Buffer text = {0};
    AUTO_GIT_CONFIG GitConfig config = {0};
    if (!risk_tree_read(watch->tree, ".git/config", &text) || !git_config_parse(&text, &config))
        return;
    for (const GitSetting *setting = config.items; setting < config.items + config.count; setting++) {
        for (size_t i = 0; i < COUNT_OF(settings); i++) {
            if (!setting->value || !setting->value[0] || fnmatch(settings[i].key, setting->key, 0) != 0)
                continue;
            AUTO_FREE char *path = path_join(setting->value[0] == '/' ? "." : settings[i].start, setting->value);
            risk_watch_add(watch, path, settings[i].risk);
        }
    }
}

RiskWatch risk_watch_start(RiskTree *tree, const StringList *on_path) {
    RiskWatch watch = {.tree = tree, .targets = json_object(), .ways = json_object()};
    for (size_t i = 0; i < on_path->count; i++) {
        const char *place = on_path->items[i];
        if (strcmp(place, SEARCH_PATH_ANYWHERE ".") == 0) {
            watch.has_current = true;
        } else if (text_starts_with(place, SEARCH_PATH_ANYWHERE)) {
            AUTO_BUFFER Buffer folded = {0};
            risk_fold(place + strlen(SEARCH_PATH_ANYWHERE), &folded);
            list_add(&watch.anywhere, buffer_text(&folded));
        } else {
            risk_watch_add(&watch, place + 1, RISK_PROGRAM);
        }
    }
    // Hooks are often links to scripts in the work tree.
    risk_watch_add(&watch, ".git/hooks", RISK_GIT_HOOK);
    watch_git_settings(&watch);
    return watch;
}

// Whether the path lies in such a folder, or stands where one or a folder above it would.
static bool meets_relative_entry(const char *path, const char *entry) {
    for (const char *at = path; at; at = strchr(at, '/')) {
        at += *at == '/';
        if (path_overlaps(at, entry))
            return true;
    }
    return false;
}

static Risk find(const json_t *paths, const char *path) {
    return (Risk)json_integer_value(json_object_get(paths, path));
}

Risk risk_watch_look_up(const RiskWatch *watch, const char *path, bool is_executable) {
    // A stray colon puts the current folder on PATH, which is no reason to flag every source file.
    if (watch->has_current && is_executable)
        return RISK_PROGRAM;
    if (!watch->anywhere.count && !json_object_size(watch->ways) && !json_object_size(watch->targets))
        return RISK_NONE;
    AUTO_BUFFER Buffer folded = {0};
    risk_fold(path, &folded);
    if (!folded.length)
        return RISK_NONE;
    for (size_t i = 0; i < watch->anywhere.count; i++)
        if (meets_relative_entry(folded.data, watch->anywhere.items[i]))
            return RISK_PROGRAM;
    Risk risk = find(watch->ways, folded.data);
    // Of the top folder, only what lies directly in it counts.
    if (!risk && !strchr(folded.data, '/'))
        risk = find(watch->targets, ".");
    for (char *end = folded.data + folded.length; end && !risk; end = strrchr(folded.data, '/')) {
        *end = '\0';
        risk = find(watch->targets, folded.data);
    }
    return risk;
}

void risk_watch_free(RiskWatch *watch) {
    json_decref(watch->targets);
    json_decref(watch->ways);
    list_free(&watch->places);
    list_free(&watch->anywhere);
    *watch = (RiskWatch){0};
}
