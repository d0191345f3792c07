// Reading the ceiling.
#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/pattern.h"
#include "lib/policy/source.h"
#include "lib/policy/symlinks.h"

// A link of the caller's own would let them move the ceiling.
static bool is_roots(const char *link, const struct stat *status, const void *context) {
    return status->st_uid == 0;
}

static char *find_home(const char *caller_home, Error *error) {
    const struct passwd *entry = caller_home ? NULL : getpwuid(getuid());
    const char *home = entry ? entry->pw_dir : caller_home;
    if (home && home[0] == '/')
        return symlinks_resolve(home, is_roots, NULL, NULL);
    error_set(error, "~ stands for nothing, since the user database has no home for you");
    return NULL;
}

static bool resolve_paths(RuleList *rules, const char *key, const char *caller_home, Error *error) {
    for (size_t i = 0; i < rules->count; i++) {
        Rule *rule = &rules->items[i];
        const char *below_home = path_below(rule->text, "~");
        if (!below_home && rule->text[0] != '/')
            return error_set(error, "%s[%zu]: in the ceiling a path starts with / or ~/", key, i);
        AUTO_FREE char *home = below_home ? find_home(caller_home, error) : string_copy("");
        if (!home)
            return error_wrap(error, "%s[%zu]", key, i);
        AUTO_FREE char *absolute = string_format("%s/%s", home, below_home ? below_home : rule->text);
        free(rule->text);
        rule->text = symlinks_resolve(absolute, is_roots, NULL, NULL);
    }
    return true;
}

// $HOME is the caller's to set, so the ceiling's patterns are given their home here.
static bool resolve_patterns(RuleList *rules, const char *key, const char *caller_home, Error *error) {
    for (size_t i = 0; i < rules->count; i++) {
        Rule *rule = &rules->items[i];
        bool negated = rule->text[0] == '!';
        if (!text_starts_with(rule->text + negated, "~/"))
            continue;
        AUTO_FREE char *home = find_home(caller_home, error);
        if (!home)
            return error_wrap(error, "%s[%zu]", key, i);
        AUTO_BUFFER Buffer text = {0};
        buffer_append_text(&text, negated ? "!" : "");
        for (const char *at = home; *at; at++)
            text_append(&text, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
        buffer_append_text(&text, rule->text + negated + 1);
        free(rule->text);
        rule->text = string_copy(text.data);
        AUTO(pattern_free) Pattern longer = {0};
        if (!pattern_parse(rule->text, &longer, error))
            return error_wrap(error, "%s[%zu]: with the home in place of ~", key, i);
    }
    return true;
}

// A preset in the ceiling lends its hosts and nothing else, or its defaults would become everyone's maxima.
static bool add_preset_hosts(Policy *ceiling, Error *error) {
    for (size_t i = 0; i < ceiling->extends.count; i++) {
        const Rule *name = &ceiling->extends.items[i];
        AUTO_SOURCE Source preset = {0};
        if (!source_built_in(name->text, &preset, error))
            return error_wrap(error, "extends[%zu]", i);
        const json_t *hosts = json_object_get(json_object_get(preset.document, "network"), "allow");
        if (hosts && !policy_add_value(ceiling, "network.allow", hosts, name->layer, error))
            return false;
    }
    rules_free(&ceiling->extends);
    return true;
}

// A command that ignores SIGTERM runs on through its grace, so a grace of any length would undo a limit on time.
static bool bound_grace(Policy *ceiling, Layer layer, Error *error) {
    bool has_clock = ceiling->limits.time.present || ceiling->limits.lease.present || ceiling->workflow.fuse.present;
    return !has_clock || ceiling->limits.grace.present || policy_add(ceiling, "limits.grace", "1m", layer, error);
}

bool ceiling_from_source(const Source *source, const char *home, Policy *ceiling, Error *error) {
    const char *path = source->name;
    if (source->empty)
        return error_set(error, "the ceiling %s is empty, as after a failed copy; to cap nothing, write {} in it",
                         path);
    if (!source_apply(source, ceiling, (Layer){LAYER_CEILING, path}, NULL, error))
        return false;
    return (resolve_paths(&ceiling->files.read, "files.read", home, error) &&
            resolve_paths(&ceiling->files.write, "files.write", home, error) &&
            resolve_patterns(&ceiling->files.hide, "files.hide", home, error) &&
            resolve_patterns(&ceiling->files.show, "files.show", home, error) &&
            resolve_patterns(&ceiling->files.protect, "files.protect", home, error) &&
            add_preset_hosts(ceiling, error) && bound_grace(ceiling, (Layer){LAYER_CEILING, path}, error)) ||
           source_locate(source, error);
}

bool ceiling_read(const char *path, const char *home, Policy *ceiling, Error *error) {
    struct stat status;
    if (stat(path, &status) != 0) {
        // A link to a file that has gone is a ceiling that cannot be read, not the lack of one.
        return (errno == ENOENT && lstat(path, &status) != 0) || error_errno(error, "cannot read the ceiling %s", path);
    }
    if (status.st_uid != 0 || status.st_mode & (S_IWGRP | S_IWOTH))
        return error_set(error,
                         "the ceiling %s must be root's alone to change; run: sudo chown root %s && sudo chmod "
                         "644 %s",
                         path, path, path);
    AUTO_SOURCE Source source = {0};
    if (!source_read(path, &source, error))
        return error->code == EACCES ? error_set(error, "cannot read the ceiling; run: sudo chmod 644 %s", path)
                                     : false;
    return ceiling_from_source(&source, home, ceiling, error);
}
