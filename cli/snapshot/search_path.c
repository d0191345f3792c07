#include "cli/snapshot/search_path.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { MAX_PLACES = 1000, MAX_LINKS = 40 };

static void add_place(StringList *places, const char *prefix, const char *path) {
    AUTO_FREE char *place = string_format("%s%s", prefix, *path ? path : ".");
    if (places->count < MAX_PLACES)
        list_add_unique(places, place);
}

// Follows links only until the path enters the project. Those inside may change, so whoever judges follows them then.
// Returns the rest of the path from the project's top, or NULL if it never enters.
static char *enter_project(const char *project, const char *path, unsigned links) {
    char at[PATH_MAX] = "/";
    for (const char *name = path; links < MAX_LINKS; name += strcspn(name, "/")) {
        name += strspn(name, "/");
        if (strcmp(at, project) == 0)
            return string_copy(name);
        size_t length = strcspn(name, "/"), used = strlen(at);
        if (length == 0 || used + length + 2 > sizeof at)
            return NULL;
        if (length <= 2 && strncmp(name, "..", length) == 0) {
            if (length == 2)
                path_go_up(at);
            continue;
        }
        snprintf(at + used, sizeof at - used, "%s%.*s", used > 1 ? "/" : "", (int)length, name);
        char target[PATH_MAX] = "";
        if (readlink(at, target, sizeof target - 1) <= 0)
            continue;
        path_go_up(at);
        AUTO_FREE char *next = string_format("%s/%s%s", target[0] == '/' ? "" : at, target, name + length);
        return enter_project(project, next, links + 1);
    }
    return NULL;
}

static bool add_if_inside(const char *project, const char *path, StringList *places) {
    AUTO_FREE char *inside = enter_project(project, path, 0);
    if (inside)
        add_place(places, "/", inside);
    return inside != NULL;
}

// As after `ln -s ~/code/app/tool ~/bin`. Following every link would slow each start, so it is those that are absolute
// or that name the project's folder. The system's own folders are large, and hold none.
static void add_linked_programs(const char *project, const char *folder, StringList *places) {
    static const char *const system_folders[] = {"/usr/bin", "/usr/sbin", "/bin", "/sbin"};
    for (size_t i = 0; i < COUNT_OF(system_folders); i++)
        if (strcmp(folder, system_folders[i]) == 0)
            return;
    AUTO_FOLDER DIR *names = opendir(folder);
    for (const struct dirent *entry = NULL; names && (entry = readdir(names));) {
        char target[PATH_MAX] = "";
        if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN)
            continue;
        if (readlinkat(dirfd(names), entry->d_name, target, sizeof target - 1) <= 0)
            continue;
        // `npm link` leads to the project through a link in a node_modules.
        if (target[0] != '/' && !strstr(target, path_name(project)) && !strstr(target, "node_modules"))
            continue;
        AUTO_FREE char *path = path_join(folder, entry->d_name);
        add_if_inside(project, target[0] == '/' ? target : path, places);
    }
}

static void add_relative(const char *project, const char *entry, StringList *places) {
    char here[PATH_MAX];
    if (getcwd(here, sizeof here) && strstr(entry, "..")) {
        AUTO_FREE char *path = path_join(here, entry);
        add_if_inside(project, path, places);
    }
    AUTO_LIST StringList names = {0};
    AUTO_LIST StringList kept = {0};
    list_split(&names, entry, '/');
    for (size_t i = 0; i < names.count; i++) {
        if (strcmp(names.items[i], "..") == 0)
            list_free(&kept);
        else if (strcmp(names.items[i], ".") != 0)
            list_add(&kept, names.items[i]);
    }
    AUTO_FREE char *plain = list_join(&kept, "/");
    add_place(places, SEARCH_PATH_ANYWHERE, plain);
}

static void add_entry(const char *project, const char *entry, StringList *places) {
    // Bash expands a tilde as it searches.
    const char *home = getenv("HOME");
    bool has_tilde = home && home[0] == '/' && text_starts_with(entry, "~/");
    AUTO_FREE char *path = has_tilde ? path_join(home, entry + 2) : string_copy(entry);
    if (path[0] != '/')
        add_relative(project, path, places);
    else if (!add_if_inside(project, path, places))
        add_linked_programs(project, path, places);
}

void search_path_find(const char *project, StringList *places) {
    // An empty entry means the current folder.
    for (const char *at = getenv("PATH"); at;) {
        size_t length = strcspn(at, ":");
        AUTO_FREE char *entry = string_format("%.*s", (int)length, at);
        add_entry(project, entry, places);
        at = at[length] ? at + length + 1 : NULL;
    }
}
