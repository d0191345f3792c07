// The programs and scripts that the caller's settings name: hooks, MCP servers, and git's filters.
#include <string.h>

#include "cli/fs/caller.h"
#include "cli/redact/keys.h"
#include "cli/session/toolchains.h"
#include "cli/ui/output.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

#define COMMAND_GAPS " \t\n\"';|&()="

enum { MAX_PACKAGE_HEIGHT = 3 }; // folders above a script

static bool is_script(const char *path) {
    static const char *const endings[] = {".js", ".mjs", ".cjs", ".ts", ".py", ".rb", ".sh", ".jar"};
    struct stat status;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(path, endings[i]))
            return stat(path, &status) == 0 && S_ISREG(status.st_mode);
    return false;
}

// The folder of the package that a script belongs to, or NULL.
static char *find_package(const char *script) {
    AUTO_FREE char *folder = string_copy(script);
    for (int height = 0; height < MAX_PACKAGE_HEIGHT && path_go_up(folder); height++)
        if (tree_holds(folder, "package.json") || tree_holds(folder, "pyproject.toml"))
            return TAKE(folder);
    return NULL;
}

// What is shared cannot be cleaned, so it is left out.
static bool check_holds_no_key(const char *path) {
    if (!keys_may_lie_in(path))
        return true;
    output_notice_once("%s is not shared, though your settings run it, since it seems to hold a key; to share it, add "
                       "--read",
                       path);
    return false;
}

// Those at the top, where its settings would be.
static bool check_scripts_hold_no_key(const char *package) {
    AUTO_FOLDER DIR *listing = opendir(package);
    for (const char *name = folder_next(listing); name; name = folder_next(listing)) {
        AUTO_FREE char *path = path_join(package, name);
        if (is_script(path) && !check_holds_no_key(path))
            return false;
    }
    return true;
}

static void add_script(Search *search, const char *real) {
    AUTO_FREE char *package = find_package(real);
    if (!package || !toolchains_may_share(search->session, package) || strstr(real, "/node_modules/")) {
        // First, since a script need not be executable, and a path keeps the first role that it gets.
        needs_add(&search->needs, real, ROLE_WHOLE, NULL, NULL);
        toolchains_add(search, real, 0);
        return;
    }
    if (!check_scripts_hold_no_key(package))
        return;
    needs_add(&search->needs, package, ROLE_LIBRARIES, NULL, NULL);
    AUTO_FREE char *manifest = path_join(package, "package.json");
    needs_add(&search->needs, manifest, ROLE_WHOLE, NULL, NULL);
}

// A word of a command that may name a program, such as "~/bin/notify" or an MCP server's script. A folder or any other
// file may be the program's data, and is not shared.
static void add_named_program(Search *search, const char *word) {
    const char *in_home = path_below(word, "~") ? path_below(word, "~") : path_below(word, "$HOME");
    AUTO_FREE char *named = in_home ? path_join(caller_home(), in_home) : string_copy(word);
    if (named[0] != '/' || (!toolchains_is_program(named) && !is_script(named)) ||
        carry_copies(&search->session->carry, named))
        return;
    AUTO_FREE char *real = toolchains_resolve(search, named);
    if (!real || (!session_can_see(search->session, real) && !check_holds_no_key(real)))
        return;
    // A link in a folder of programs, such as a virtual environment's python, is run by its own name.
    AUTO_FREE char *folder = string_copy(named);
    path_go_up(folder);
    AUTO_FREE char *real_folder =
        strcmp(path_name(folder), "bin") == 0 && strcmp(real, named) != 0 ? toolchains_resolve(search, folder) : NULL;
    if (real_folder)
        toolchains_add(search, real_folder, 0);
    else if (is_script(real))
        add_script(search, real);
    else
        toolchains_add(search, real, 0);
    AUTO_FREE char *link = in_home ? string_format("~/%s", in_home) : NULL;
    if (link)
        seed_files_add_text(&search->session->launch.seed_files, link, S_IFLNK, real_folder ? named : real);
}

void toolchains_add_named_programs(Search *search) {
    const StringList *commands = &search->session->named_programs;
    for (size_t i = 0; i < commands->count; i++) {
        // An argument in a list is one word, whatever it holds.
        add_named_program(search, commands->items[i]);
        AUTO_FREE char *command = string_copy(commands->items[i]);
        for (char *rest = command; rest && strpbrk(commands->items[i], COMMAND_GAPS);)
            add_named_program(search, strsep(&rest, COMMAND_GAPS));
    }
}
