// Reading the ceiling's file, and resolving its paths in a way that the caller cannot influence.
#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/wildcard.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/pattern.h"
#include "lib/policy/source.h"
#include "lib/policy/symlinks.h"

// Following a link that the caller owns would let them point one of the ceiling's paths anywhere.
static bool is_owned_by_root(const char *link, const struct stat *status, const void *context) {
    return status->st_uid == 0;
}

static char *find_home(const char *caller_home, Error *error) {
    const struct passwd *entry = caller_home ? NULL : getpwuid(getuid());
    const char *home = entry ? entry->pw_dir : caller_home;
    if (home && home[0] == '/')
        return symlinks_resolve(home, is_owned_by_root, NULL, NULL);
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
        rule->text = symlinks_resolve(absolute, is_owned_by_root, NULL, NULL);
    }
    return true;
}

// The caller can set $HOME, so "~" is replaced here, by the home in the user database with its wildcards escaped.
static bool resolve_patterns(RuleList *rules, const char *key, const char *caller_home, Error *error) {
    for (size_t i = 0; i < rules->count; i++) {
        Rule *rule = &rules->items[i];
        bool negated = rule->text[0] == '!';
        const char *body = negated ? rule->text + 1 : rule->text;
        if (!text_starts_with(body, "~/"))
            continue;
        AUTO_FREE char *home = find_home(caller_home, error);
        if (!home)
            return error_wrap(error, "%s[%zu]", key, i);
        AUTO_BUFFER Buffer text = {0};
        buffer_append_text(&text, negated ? "!" : "");
        wildcard_append_literal(&text, home);
        buffer_append_text(&text, body + strlen("~"));
        free(rule->text);
        rule->text = string_copy(text.data);
        AUTO(pattern_free) Pattern longer = {0};
        if (!pattern_parse(rule->text, &longer, error))
            return error_wrap(error, "%s[%zu]: with the home in place of ~", key, i);
    }
    return true;
}

// A ceiling that extends a preset lets a caller allow any of its hosts, also one that the preset only reads. To keep
// such a host read-only, the ceiling names it in its own network.read.
static bool add_hosts(Policy *ceiling, const json_t *hosts, bool is_for_reading, Layer layer, Error *error) {
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const char *host = json_string_value(json_array_get(hosts, i));
        if (is_for_reading && rules_find(&ceiling->network.read, host))
            continue;
        if (!policy_add(ceiling, "network.allow", host, layer, error))
            return false;
    }
    return true;
}

// A preset in the ceiling adds its hosts and nothing else, or its defaults would become everyone's maxima.
static bool add_preset_hosts(Policy *ceiling, Error *error) {
    for (size_t i = 0; i < ceiling->extends.count; i++) {
        const Rule *name = &ceiling->extends.items[i];
        AUTO_SOURCE Source preset = {0};
        if (!source_built_in(name->text, &preset, error))
            return error_wrap(error, "extends[%zu]", i);
        const json_t *network = json_object_get(preset.document, "network");
        if (!add_hosts(ceiling, json_object_get(network, "allow"), false, name->layer, error))
            return false;
        if (!add_hosts(ceiling, json_object_get(network, "read"), true, name->layer, error))
            return false;
    }
    rules_free(&ceiling->extends);
    return true;
}

// A command that ignores SIGTERM runs on until limits.grace is over, so an uncapped grace would undo a limit on time.
static bool bound_grace(Policy *ceiling, Layer layer, Error *error) {
    bool limits_time = ceiling->limits.time.present || ceiling->limits.lease.present || ceiling->workflow.fuse.present;
    if (!limits_time || ceiling->limits.grace.present)
        return true;
    return policy_add(ceiling, "limits.grace", "1m", layer, error);
}

static bool complete(Policy *ceiling, Layer layer, const char *home, Error *error) {
    if (!resolve_paths(&ceiling->files.read, "files.read", home, error))
        return false;
    if (!resolve_paths(&ceiling->files.write, "files.write", home, error))
        return false;
    if (!resolve_patterns(&ceiling->files.hide, "files.hide", home, error))
        return false;
    if (!resolve_patterns(&ceiling->files.redact, "files.redact", home, error))
        return false;
    if (!resolve_paths(&ceiling->files.sockets, "files.sockets", home, error))
        return false;
    if (!resolve_paths(&ceiling->files.devices, "files.devices", home, error))
        return false;
    if (!resolve_patterns(&ceiling->files.show, "files.show", home, error))
        return false;
    if (!resolve_patterns(&ceiling->files.protect, "files.protect", home, error))
        return false;
    if (!add_preset_hosts(ceiling, error))
        return false;
    return bound_grace(ceiling, layer, error);
}

bool ceiling_from_source(const Source *source, const char *home, Policy *ceiling, Error *error) {
    if (source->empty)
        return error_set(error, "the ceiling %s is empty, as after a failed copy; to cap nothing, write {} in it",
                         source->name);
    Layer layer = {LAYER_CEILING, source->name};
    if (!source_apply(source, ceiling, layer, NULL, error))
        return false;
    if (!complete(ceiling, layer, home, error))
        return source_locate(source, error);
    return true;
}

bool ceiling_read(const char *path, const char *home, Policy *ceiling, Error *error) {
    struct stat status;
    if (stat(path, &status) != 0) {
        // A link to a file that has gone is a ceiling that cannot be read, not the lack of one.
        bool is_absent = errno == ENOENT && lstat(path, &status) != 0;
        if (is_absent)
            return true;
        return error_errno(error, "cannot read the ceiling %s", path);
    }
    if (status.st_uid != 0 || status.st_mode & (S_IWGRP | S_IWOTH))
        return error_set(error,
                         "the ceiling %s must be root's alone to change; run: sudo chown root %s && sudo chmod "
                         "644 %s",
                         path, path, path);
    AUTO_SOURCE Source source = {0};
    if (source_read(path, &source, error))
        return ceiling_from_source(&source, home, ceiling, error);
    if (error->code == EACCES)
        return error_set(error, "cannot read the ceiling; run: sudo chmod 644 %s", path);
    return false;
}
