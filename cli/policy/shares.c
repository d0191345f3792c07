// Turns the paths in files.read and files.write into real paths, following no link that an agent could have made.
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/policy/load.h"
#include "cli/policy/policy_file.h"
#include "lib/base/path.h"
#include "lib/policy/symlinks.h"

// A relative path starts from the folder of the file that names it, and a flag's from the working directory.
static char *make_absolute(const Rule *rule) {
    const char *file = rule->layer.name;
    bool is_relative = rule->text[0] != '/' && !path_below(rule->text, "~");
    if (!is_relative || file[0] != '/')
        return policy_path_absolute(rule->text);
    return string_format("%.*s%s", (int)(path_name(file) - file), file, rule->text);
}

static bool is_out_of_reach(const char *link, const struct stat *status, const void *context) {
    const StringList *writable = context;
    for (size_t i = 0; i < writable->count; i++)
        if (path_below(link, writable->items[i]))
            return false;
    return true;
}

static bool resolve_list(RuleList *rules, const StringList *writable, StringList *warnings, Error *error) {
    for (size_t i = 0; i < rules->count;) {
        Rule *rule = &rules->items[i];
        AUTO_FREE char *absolute = make_absolute(rule);
        AUTO_FREE char *planted = NULL;
        AUTO_FREE char *real = symlinks_resolve(absolute, is_out_of_reach, writable, &planted);
        if (planted)
            return error_set(error,
                             "cannot share %s (%s): %s is a link that loops, or that an agent could have made; "
                             "name the real path instead",
                             rule->text, rule->layer.name, planted);
        bool exists = access(real, F_OK) == 0;
        if (!exists && rule->layer.kind == LAYER_FLAGS)
            return error_errno(error, "cannot share %s", rule->text);
        if (!exists && layer_is_explicit(rule->layer))
            list_adopt(warnings, string_format("%s (%s) is not shared: %s", real, rule->layer.name, strerror(errno)));
        free(rule->text);
        rule->text = TAKE(real);
        // Of the rules that lead to one path the first stays, with the layer of the last.
        Rule *first = (Rule *)rules_find(rules, rule->text);
        first->layer = rule->layer;
        if (exists && first == rule)
            i++;
        else
            rules_remove(rules, rule);
    }
    return true;
}

bool policy_resolve_shares(Policy *policy, const char *project, StringList *warnings, Error *error) {
    AUTO_LIST StringList writable = {0};
    if (project)
        list_add(&writable, project);
    for (size_t i = 0; i < policy->files.write.count; i++) {
        AUTO_FREE char *absolute = make_absolute(&policy->files.write.items[i]);
        list_adopt(&writable, caller_resolve(absolute));
    }
    if (!resolve_list(&policy->files.write, &writable, warnings, error))
        return false;
    if (!resolve_list(&policy->files.read, &writable, warnings, error))
        return false;
    for (size_t i = 0; i < policy->files.write.count; i++)
        rules_remove(&policy->files.read, rules_find(&policy->files.read, policy->files.write.items[i].text));
    return true;
}
