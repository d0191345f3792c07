#include "cli/remote/route.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/fs/caller.h"
#include "cli/session/session.h"
#include "cli/tty/relay.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

// A name covers its subcommands. A command that is not here has ROUTE_PUSH_THEN_RUN if it starts a session, and else
// ROUTE_RUN_IN_MIRROR_OR_HOME.
static const struct {
    const char *name;
    RouteKind kind;
} routes[] = {
    {"tool", ROUTE_PUSH_THEN_RUN},
    {"mcp", ROUTE_PUSH_THEN_RUN},
    {"diff", ROUTE_PULL_THEN_RUN_LOCALLY},
    {"apply", ROUTE_PULL_THEN_RUN_LOCALLY},
    {"undo", ROUTE_PULL_THEN_RUN_LOCALLY},
    {"discard", ROUTE_PULL_THEN_RUN_LOCALLY},
    {"snapshots", ROUTE_PULL_THEN_RUN_LOCALLY},
    {"stop", ROUTE_RUN_IN_MIRROR},
    {"exec", ROUTE_RUN_IN_MIRROR},
    {"attach", ROUTE_RUN_IN_MIRROR},
    {"logs", ROUTE_RUN_IN_MIRROR},
    {"project info", ROUTE_RUN_IN_MIRROR},
    {"project remove", ROUTE_RUN_THEN_REMOVE_MIRRORS},
};

// The options that a push makes needless. A mirror keeps changes away from the project as an overlay would, the
// snapshot is taken on this machine, and the policy files get new paths.
static const char *const replaced_by_push[] = {"overlay", "view", "snapshot", "no-snapshot", "policy"};

// Adds the words that name the command, without "sandvault".
static void add_command_name(const Arguments *arguments, StringList *words) {
    AUTO_FREE char *name = command_full_name(arguments->root, arguments->command);
    list_split(words, name + strcspn(name, " "), ' ');
}

static bool needs_mirror(RouteKind kind) {
    return kind == ROUTE_RUN_IN_MIRROR || kind == ROUTE_RUN_THEN_REMOVE_MIRRORS;
}

static RouteKind kind_by_command(const Arguments *arguments) {
    AUTO_LIST StringList words = {0};
    add_command_name(arguments, &words);
    AUTO_FREE char *name = list_join(&words, " ");
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (strcmp(routes[i].name, words.items[0]) == 0 || strcmp(routes[i].name, name) == 0)
            return routes[i].kind;
    return arguments->command->starts_session ? ROUTE_PUSH_THEN_RUN : ROUTE_RUN_IN_MIRROR_OR_HOME;
}

static RouteKind choose_kind(const Arguments *arguments) {
    RouteKind kind = kind_by_command(arguments);
    // As in `stop ID` or `project remove NAME`, which are not about the project here.
    const char *subject = arguments_word(arguments, 0);
    bool names_its_subject = subject && strcmp(subject, ".") != 0;
    if (needs_mirror(kind) && names_its_subject)
        return ROUTE_RUN_IN_MIRROR_OR_HOME;
    return kind;
}

// The DIR of `sandvault shell DIR`, or NULL.
static const char *folder_word(const Arguments *arguments) {
    return arguments->command->starts_session ? arguments_word(arguments, 0) : NULL;
}

// launch_wire.h says how the server reads "" and ".".
static const char *directory_in_mirror(RouteKind kind, const char *directory, const char *root) {
    if (kind == ROUTE_PUSH_THEN_RUN)
        return path_below(directory, root);
    return needs_mirror(kind) ? "." : "";
}

static bool find_project(Route *route, Error *error) {
    // This machine needs no helper. If it has one, that may know where the project starts.
    AUTO_SERVICE Service service = NO_SERVICE;
    service_connect(&service, &(Error){0});
    AUTO_PLACE Place place = {0};
    if (!place_find(&service.projects, folder_word(route->arguments), &place, error))
        return false;
    if (!place.directory || !place.project[0]) {
        route->kind = ROUTE_NO_PROJECT;
        route->launch.directory = string_copy("");
        return true;
    }
    const char *root = place.worktree ? place.worktree : place.project;
    // The project's shared folder lies outside it.
    if (!path_below(place.directory, root))
        root = place.directory;
    route->project = string_copy(root);
    route->launch.directory = string_copy(directory_in_mirror(route->kind, place.directory, root));
    return true;
}

static void choose_environment(const Arguments *arguments, StringList *environment) {
    session_pass_harmless(environment);
    AUTO_LIST StringList names = {0};
    arguments_values(arguments, "env", &names);
    // With --ssh the host is this machine, where these still mean the same.
    if (arguments_has(arguments, "ssh"))
        list_split(&names, "PATH SHELL XDG_CONFIG_HOME XDG_STATE_HOME", ' ');
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        // An --env NAME=VALUE travels on the command line.
        if (strchr(name, '='))
            continue;
        const char *value = getenv(name);
        if (value)
            variables_set(environment, name, value);
    }
}

// The folder that the options choose on the host, or NULL if they leave that to the project.
static char *directory_from_options(const Arguments *arguments) {
    const char *named = arguments_value(arguments, "directory");
    if (named) {
        const char *below_home = path_below(named, "~");
        return string_copy(below_home ? below_home : named);
    }
    if (arguments_has(arguments, "clone"))
        return string_copy("");
    return NULL;
}

// It can be read only by setting it.
static mode_t current_umask(void) {
    mode_t mask = umask(0);
    umask(mask);
    return mask;
}

bool route_choose(const Arguments *arguments, Route *route, Error *error) {
    *route = (Route){.arguments = arguments, .kind = ROUTE_NO_PROJECT};
    route->launch.umask = current_umask();
    choose_environment(arguments, &route->launch.environment);
    if (arguments_has(arguments, "ssh")) {
        route->launch.directory = place_resolve(&(ProjectList){0}, arguments_value(arguments, "directory"), error);
        return route->launch.directory != NULL;
    }
    route->launch.directory = directory_from_options(arguments);
    if (route->launch.directory)
        return true;
    route->kind = choose_kind(arguments);
    return find_project(route, error);
}

static bool is_forwarded(const Route *route, const char *name) {
    if (route->kind == ROUTE_PUSH_THEN_RUN)
        for (size_t i = 0; i < COUNT_OF(replaced_by_push); i++)
            if (strcmp(replaced_by_push[i], name) == 0)
                return false;
    // -C has become the launch's directory. An option that is not the command's own, such as --host, is for the client.
    return strcmp(name, "directory") != 0 && command_find_option(route->arguments->command, name);
}

static void add_options(const Route *route, StringList *words) {
    const Arguments *arguments = route->arguments;
    for (size_t i = 0; i < arguments->names.count; i++) {
        const char *name = arguments->names.items[i];
        if (!is_forwarded(route, name))
            continue;
        if (command_find_option(arguments->command, name)->value)
            list_adopt(words, string_format("--%s=%s", name, arguments->values.items[i]));
        else
            list_adopt(words, string_format("--%s", name));
    }
    for (size_t i = 0; i < route->policies.count; i++)
        list_adopt(words, string_format("--policy=%s", route->policies.items[i]));
    if (route->kind == ROUTE_PUSH_THEN_RUN && arguments->command->starts_session)
        list_add(words, "--no-snapshot");
}

void route_write_command(Route *route) {
    const Arguments *arguments = route->arguments;
    relay_describe(arguments_has(arguments, "no-terminal"), &route->launch.layout);
    if (arguments_has(arguments, "no-terminal"))
        relay_name_terminals(&route->launch.environment);
    StringList *words = &route->launch.command;
    add_command_name(arguments, words);
    add_options(route, words);
    // So that a word that starts with a dash is not taken for an option.
    if (!arguments->command->takes_rest)
        list_add(words, "--");
    // Without --ssh or -C, a DIR is a folder of this machine's, which the launch's directory now stands for.
    bool folder_is_local = !arguments_has(arguments, "ssh") && !arguments_has(arguments, "directory");
    if (!folder_is_local || !folder_word(arguments))
        list_extend(words, &arguments->words);
    if (arguments->rest.count > 0)
        list_add(words, "--");
    list_extend(words, &arguments->rest);
}

void route_free(Route *route) {
    free(route->project);
    list_free(&route->policies);
    launch_free(&route->launch);
}
