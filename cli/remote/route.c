#include "cli/remote/route.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/fs/caller.h"
#include "cli/session/session.h"
#include "cli/tty/relay.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

// The commands, besides those that start a session, that need more than a visit. A name covers its subcommands.
static const struct {
    const char *name;
    RouteKind kind;
} kinds[] = {
    {"tool", ROUTE_SENDS},
    {"mcp", ROUTE_SENDS},
    {"diff", ROUTE_FETCHES},
    {"apply", ROUTE_FETCHES},
    {"undo", ROUTE_FETCHES},
    {"discard", ROUTE_FETCHES},
    {"snapshots", ROUTE_FETCHES},
    {"stop", ROUTE_CONCERNS},
    {"attach", ROUTE_CONCERNS},
    {"logs", ROUTE_CONCERNS},
    {"project info", ROUTE_CONCERNS},
    {"project remove", ROUTE_REMOVES},
};

// A copy is an overlay of sorts already, and its snapshot is taken here.
static const char *const met_by_copy[] = {"overlay", "view", "snapshot", "no-snapshot", "policy"};

// Without "sandvault".
static void name_command(const Arguments *arguments, StringList *words) {
    AUTO_FREE char *name = command_full_name(arguments->root, arguments->command);
    list_split(words, name + strcspn(name, " "), ' ');
}

static bool needs_copy(RouteKind kind) {
    return kind == ROUTE_CONCERNS || kind == ROUTE_REMOVES;
}

static RouteKind kind_of(const Arguments *arguments) {
    AUTO_LIST StringList words = {0};
    name_command(arguments, &words);
    AUTO_FREE char *name = list_join(&words, " ");
    const char *subject = arguments_word(arguments, 0);
    bool names_another = subject && strcmp(subject, ".") != 0;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kinds[i].name, words.items[0]) == 0 || strcmp(kinds[i].name, name) == 0)
            return needs_copy(kinds[i].kind) && names_another ? ROUTE_VISITS : kinds[i].kind;
    return arguments->command->starts_session ? ROUTE_SENDS : ROUTE_VISITS;
}

// As in `sandvault shell DIR`.
static const char *folder_word(const Arguments *arguments) {
    return arguments->command->starts_session ? arguments_word(arguments, 0) : NULL;
}

static bool find_project(Route *route, Error *error) {
    // This machine needs no helper. If it has one, it may know where the project starts.
    AUTO_SERVICE Service service = NO_SERVICE;
    AUTO_PLACE Place place = {0};
    service_connect(&service, &(Error){0});
    if (!place_find(&service.projects, folder_word(route->arguments), &place, error))
        return false;
    if (!place.directory || !place.project[0]) {
        route->kind = ROUTE_THERE;
        route->order.directory = string_copy("");
        return true;
    }
    const char *root = place.worktree ? place.worktree : place.project;
    if (!path_below(place.directory, root))
        root = place.directory; // in the project's shared folder
    route->project = string_copy(root);
    const char *top = needs_copy(route->kind) ? "." : "";
    route->order.directory = string_copy(route->kind == ROUTE_SENDS ? path_below(place.directory, root) : top);
    return true;
}

static void pass_variable(StringList *environment, const char *name) {
    const char *value = strchr(name, '=') ? NULL : getenv(name);
    if (value)
        variables_set(environment, name, value);
}

bool route_choose(const Arguments *arguments, Route *route, Error *error) {
    *route = (Route){.arguments = arguments, .order.umask = umask(0)};
    umask((mode_t)route->order.umask);
    session_pass_harmless(&route->order.environment);
    AUTO_LIST StringList passed = {0};
    arguments_values(arguments, "env", &passed);
    bool is_here = arguments_has(arguments, "ssh");
    if (is_here)
        list_split(&passed, "PATH SHELL XDG_CONFIG_HOME XDG_STATE_HOME", ' ');
    for (size_t i = 0; i < passed.count; i++)
        pass_variable(&route->order.environment, passed.items[i]);
    const char *named = arguments_value(arguments, "directory");
    if (is_here) {
        route->order.directory = caller_resolve(named ? named : ".");
    } else if (named) {
        const char *below_home = path_below(named, "~");
        route->order.directory = string_copy(below_home ? below_home : named);
    } else if (arguments_has(arguments, "clone")) {
        route->order.directory = string_copy("");
    } else {
        route->kind = kind_of(arguments);
    }
    return route->kind == ROUTE_THERE || find_project(route, error);
}

static bool stays_behind(const Route *route, const char *name) {
    for (size_t i = 0; route->kind == ROUTE_SENDS && i < COUNT_OF(met_by_copy); i++)
        if (strcmp(met_by_copy[i], name) == 0)
            return true;
    return strcmp(name, "directory") == 0 || !command_find_option(route->arguments->command, name);
}

void route_write_command(Route *route) {
    const Arguments *arguments = route->arguments;
    const Command *command = arguments->command;
    StringList *words = &route->order.command;
    relay_describe(arguments_has(arguments, "no-terminal"), &route->order.layout);
    name_command(arguments, words);
    for (size_t i = 0; i < arguments->names.count; i++) {
        const char *name = arguments->names.items[i];
        if (stays_behind(route, name))
            continue;
        list_adopt(words, command_find_option(command, name)->value
                              ? string_format("--%s=%s", name, arguments->values.items[i])
                              : string_format("--%s", name));
    }
    for (size_t i = 0; i < route->policies.count; i++)
        list_adopt(words, string_format("--policy=%s", route->policies.items[i]));
    if (route->kind == ROUTE_SENDS && command->starts_session)
        list_add(words, "--no-snapshot");
    if (!command->takes_rest)
        list_add(words, "--");
    bool has_moved = !arguments_has(arguments, "ssh") && !arguments_has(arguments, "directory");
    if (!has_moved || !folder_word(arguments))
        list_extend(words, &arguments->words);
    if (arguments->rest.count)
        list_add(words, "--");
    list_extend(words, &arguments->rest);
}

void route_free(Route *route) {
    free(route->project);
    list_free(&route->policies);
    launch_free(&route->order);
}
