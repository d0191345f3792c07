// Turns the paths in files.read, write, sockets and devices into real paths, following no link that an agent could have
// made.
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/policy/load.h"
#include "lib/base/path.h"

// A relative path starts from the folder of the file that names it, and a flag's from the working directory.
static char *make_absolute(const Rule *rule) {
    const char *file = rule->layer.name;
    bool is_relative = rule->text[0] != '/' && !path_below(rule->text, "~");
    if (!is_relative || file[0] != '/')
        return caller_make_absolute(rule->text);
    return string_format("%.*s%s", (int)(path_name(file) - file), file, rule->text);
}

static bool resolve_list(RuleList *rules, StringList *warnings, Error *error) {
    for (size_t i = 0; i < rules->count;) {
        Rule *rule = &rules->items[i];
        AUTO_FREE char *absolute = make_absolute(rule);
        AUTO_FREE char *real = agent_paths_resolve(absolute, error);
        if (!real)
            return error_wrap(error, "cannot share %s (%s)", rule->text, rule->layer.name);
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
    if (project)
        agent_paths_assume(project);
    // A path that is about to be shared for writing is not yet on the list, and another rule may lead through it.
    for (size_t i = 0; i < policy->files.write.count; i++) {
        AUTO_FREE char *absolute = make_absolute(&policy->files.write.items[i]);
        AUTO_FREE char *real = agent_paths_resolve(absolute, &(Error){0});
        if (real)
            agent_paths_assume(real);
    }
    if (!resolve_list(&policy->files.write, warnings, error))
        return false;
    if (!resolve_list(&policy->files.read, warnings, error))
        return false;
    if (!resolve_list(&policy->files.sockets, warnings, error))
        return false;
    if (!resolve_list(&policy->files.devices, warnings, error))
        return false;
    for (size_t i = 0; i < policy->files.write.count; i++)
        rules_remove(&policy->files.read, rules_find(&policy->files.read, policy->files.write.items[i].text));
    return true;
}
