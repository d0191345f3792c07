// Finding the caller's files that the rules name.
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/carry/carry.h"
#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/fs/digest.h"
#include "cli/fs/native.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"
#include "lib/policy/agent.h"

// In a path, the folder where the session starts, with a dash for all but its letters and digits.
#define FOLDER_MARK "${FOLDER}"

typedef struct {
    Carry *carry;
    const StringList *taken;
    const Rule *rule;
    CarryGroup *group;
    char *rule_digest; // NULL until a file needs it
    size_t seen;       // files and folders
} Search;

// The real folders that a walk is in, from the innermost out.
typedef struct Above Above;
struct Above {
    const char *path;
    const Above *next;
    int depth;
};

static CarryGroup *find_or_add_group(Carry *carry, const char *name) {
    for (size_t i = 0; i < carry->group_count; i++)
        if (strcmp(carry->groups[i].name, name) == 0)
            return &carry->groups[i];
    carry->groups = memory_resize(carry->groups, carry->group_count + 1, sizeof *carry->groups);
    carry->groups[carry->group_count] = (CarryGroup){.name = string_copy(name)};
    return &carry->groups[carry->group_count++];
}

// A preset's layer is named "preset NAME", or by the path of NAME.json.
static CarryGroup *group_of(Carry *carry, const Rule *rule) {
    if (rule->layer.kind != LAYER_PRESET)
        return find_or_add_group(carry, CARRY_PRESET);
    const char *name = path_name(rule->layer.name);
    if (text_starts_with(name, "preset "))
        name += strlen("preset ");
    AUTO_FREE char *bare = string_format("%.*s", (int)strcspn(name, ".="), name);
    return find_or_add_group(carry, bare);
}

static CarriedFile *append_file(CarryGroup *group, const char *path) {
    // The array doubles whenever the count reaches a power of two.
    if ((group->count & (group->count - 1)) == 0)
        group->files = memory_resize(group->files, 2 * group->count + 1, sizeof *group->files);
    CarriedFile *file = &group->files[group->count++];
    *file = (CarriedFile){.path = string_copy(path), .mode = 0644, .modified = 1};
    return file;
}

// A file is read again if its rule changes, or the program that follows the rule.
static void add_file(Search *search, const char *source, const char *path, const struct stat *status) {
    if (list_contains(search->taken, path))
        return;
    if (!search->rule_digest) {
        AUTO_FREE char *rule = json_dumps(search->rule->value, JSON_COMPACT);
        AUTO_FREE char *all = string_format("%s %s %s", SANDVAULT_VERSION, search->carry->project, rule);
        search->rule_digest = digest_text(all);
    }
    bool is_merged = json_is_true_at(search->rule->value, "merge");
    AUTO_FREE char *place = is_merged ? path_join(AGENT_CARRIED_FOLDER, path) : string_copy(path);
    CarriedFile *file = append_file(search->group, place);
    file->source = string_copy(source);
    file->rule = search->rule;
    file->version = string_format("%jx-%jx-%jx-%.8s", (uintmax_t)status->st_ino, (uintmax_t)status->st_size,
                                  (uintmax_t)native_modified(status), search->rule_digest);
    file->mode = S_ISLNK(status->st_mode) ? S_IFLNK : status->st_mode & 0755;
    file->modified = status->st_mtime > 0 ? status->st_mtime : 1;
}

char *carry_locate(const json_t *entry, const char *path) {
    const char *variable = NULL;
    const json_t *replaced = NULL;
    json_object_foreach(json_object_get(entry, "moved_by"), variable, replaced) {
        const char *place = getenv(variable);
        const char *start = json_string_value(replaced);
        const char *rest = start[0] ? path_below(path, start) : path;
        if (place && place[0] == '/' && rest)
            return string_format("%s%s%s", place, rest[0] ? "/" : "", rest);
    }
    const char *settings = getenv("XDG_CONFIG_HOME");
    if (settings && settings[0] == '/' && text_starts_with(path, ".config/"))
        return path_join(settings, path + strlen(".config/"));
    return path_join(caller_home(), path);
}

bool carry_names_file(const json_t *entry, const char *pattern, const char *path, const struct stat *status) {
    if (fnmatch(pattern, path, FNM_PATHNAME | FNM_CASEFOLD) == 0)
        return true;
    AUTO_FREE char *callers = carry_locate(entry, pattern);
    struct stat theirs;
    return stat(callers, &theirs) == 0 && theirs.st_dev == status->st_dev && theirs.st_ino == status->st_ino;
}

// A link may give a credential any name, so what it leads to is judged by its identity too.
static bool is_never_carried(const Search *search, const char *source, const char *path, const struct stat *status,
                             bool may_be_renamed) {
    const StringList *never = &search->carry->never;
    for (size_t i = 0; i < never->count; i++) {
        const char *pattern = never->items[i];
        bool is_name = !strchr(pattern, '/');
        // A skill may well be named after credentials.
        if (is_name && S_ISDIR(status->st_mode) && pattern[0] == '*')
            continue;
        if (is_name && (fnmatch(pattern, path_name(path), FNM_CASEFOLD) == 0 ||
                        fnmatch(pattern, path_name(source), FNM_CASEFOLD) == 0))
            return true;
        if (!is_name && fnmatch(pattern, path, FNM_PATHNAME | FNM_CASEFOLD) == 0)
            return true;
        if (!is_name && may_be_renamed && carry_names_file(search->rule->value, pattern, path, status))
            return true;
    }
    return false;
}

// Such as those in node_modules/.bin, whose targets find their own files by where they lie.
static bool is_link_within(const char *link, const Above *above) {
    char target[PATH_MAX] = "";
    if (!above || readlink(link, target, sizeof target - 1) < 0 || target[0] == '/')
        return false;
    const Above *top = above;
    for (const char *at = target; top && text_starts_with(at, "../"); at += strlen("../"))
        top = top->next;
    return top && path_below(link, top->path) && !strstr(target + strspn(target, "./"), "../");
}

static bool is_in_a_circle(const char *folder, const Above *above) {
    for (; above; above = above->next)
        if (strcmp(above->path, folder) == 0)
            return true;
    return false;
}

// An agent may mark each project's folder of conversations with a file that holds the project's path.
static bool is_of_another_project(const Search *search, const char *folder, const Above *above) {
    const char *marker = json_text_at(search->rule->value, "project");
    if (marker[0] != '.' || !above || above->depth != 0)
        return false;
    AUTO_FREE char *path = path_join(folder, marker);
    AUTO_BUFFER Buffer named = {0};
    agent_paths_read(path, PATH_MAX, &named, &(Error){0});
    AUTO_FREE char *project = string_format("%.*s", (int)strcspn(buffer_text(&named), "\r\n"), buffer_text(&named));
    return !search->carry->project[0] || !path_below(project, search->carry->project);
}

static void visit(Search *search, const char *named, const char *path, const Above *above);

static void visit_folder(Search *search, const char *folder, const char *path, const Above *above) {
    Above here = {folder, above, above ? above->depth + 1 : 0};
    if (is_in_a_circle(folder, above) || is_of_another_project(search, folder, above))
        return;
    AUTO_CLOSE int fd = tree_open(AT_FDCWD, folder);
    AUTO_LIST StringList names = {0};
    if (here.depth == CARRY_MAX_DEPTH || fd < 0 || !tree_list_names(fd, &names)) {
        output_notice("%s is left out of the sandbox: it cannot be listed, or lies %d folders deep", folder,
                      CARRY_MAX_DEPTH);
        return;
    }
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *named = path_join(folder, names.items[i]);
        AUTO_FREE char *inner = path_join(path, names.items[i]);
        visit(search, named, inner, &here);
    }
}

// `above` is NULL for what a rule names itself.
static void visit(Search *search, const char *named, const char *path, const Above *above) {
    struct stat status;
    if (lstat(named, &status) != 0)
        return;
    if (++search->seen >= CARRY_MAX_FILES) {
        output_notice_once("carry.%s has over %d files, and the rest are left out", search->rule->text,
                           CARRY_MAX_FILES);
        return;
    }
    bool must_resolve = !above || (S_ISLNK(status.st_mode) && !is_link_within(named, above));
    Error why;
    AUTO_FREE char *source = must_resolve ? agent_paths_resolve(named, &why) : string_copy(named);
    if (!source) {
        output_notice("%s is left out of the sandbox: %s", named, why.message);
        return;
    }
    if (must_resolve && lstat(source, &status) != 0)
        return;
    bool is_filtered = carry_format(search->rule->value) < CARRY_FILES;
    if (!is_filtered && is_never_carried(search, source, path, &status, must_resolve || status.st_nlink > 1))
        return;
    if (S_ISDIR(status.st_mode) && !is_filtered)
        visit_folder(search, source, path, above);
    else if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode))
        add_file(search, source, path, &status);
}

// The last name may be a pattern.
static void visit_matches(Search *search, const char *path) {
    AUTO_FREE char *source = carry_locate(search->rule->value, path);
    const char *pattern = path_name(path);
    if (!strchr(pattern, '*')) {
        visit(search, source, path, NULL);
        return;
    }
    path_go_up(source);
    AUTO_CLOSE int fd = open(source, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_LIST StringList names = {0};
    if (fd >= 0)
        tree_list_names(fd, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *named = path_join(source, names.items[i]);
        AUTO_FREE char *inner = string_format("%.*s%s", (int)(pattern - path), path, names.items[i]);
        if (fnmatch(pattern, names.items[i], FNM_PERIOD) == 0)
            visit(search, named, inner, NULL);
    }
}

// As Claude Code does it, in whose texts a character of four bytes counts as two.
static char *fill_in_folder(const char *path, const char *directory) {
    const char *mark = strstr(path, FOLDER_MARK);
    if (!mark)
        return string_copy(path);
    AUTO_BUFFER Buffer filled = {0};
    buffer_append(&filled, path, (size_t)(mark - path));
    for (const unsigned char *at = (const unsigned char *)directory; *at; at++) {
        if (*at < 0x80 && isalnum(*at))
            buffer_append(&filled, at, 1);
        else if (*at < 0x80 || *at >= 0xc0)
            buffer_append_text(&filled, *at >= 0xf0 ? "--" : "-");
    }
    return string_format("%s%s", buffer_text(&filled), mark + strlen(FOLDER_MARK));
}

// The folder that holds the path, such as ~/.claude. In the files that come, its path is changed to the copy's.
static void note_place(Search *search, const char *path) {
    const char *slash = strchr(path + (text_starts_with(path, ".config/") ? strlen(".config/") : 0), '/');
    if (!slash)
        return;
    AUTO_FREE char *place = string_format("%.*s", (int)(slash - path), path);
    if (list_contains(&search->group->new_places, place))
        return;
    list_adopt(&search->group->old_places, carry_locate(search->rule->value, place));
    list_adopt(&search->group->new_places, TAKE(place));
}

void carry_list_paths(const json_t *entry, StringList *paths) {
    const json_t *named = json_object_get(entry, "path");
    if (json_is_string(named))
        list_add(paths, json_string_value(named));
    agent_add_words(paths, named);
}

bool carry_copies(const Carry *carry, const char *source) {
    for (const Rule *rule = carry->rules.items; rule < carry->rules.items + carry->rules.count; rule++) {
        AUTO_LIST StringList paths = {0};
        carry_list_paths(rule->value, &paths);
        for (size_t i = 0; i < paths.count; i++) {
            AUTO_FREE char *place = carry_locate(rule->value, paths.items[i]);
            if (path_below(source, place) || fnmatch(place, source, FNM_PATHNAME) == 0)
                return true;
        }
    }
    return false;
}

void carry_find(Carry *carry, const StringList *taken) {
    const Rule *end = carry->rules.items + carry->rules.count;
    for (const Rule *rule = carry->rules.items; rule < end; rule++)
        carry_add_words(&carry->never, rule->value, "never");
    for (const Rule *rule = carry->rules.items; rule < end; rule++) {
        Search search = {.carry = carry, .taken = taken, .rule = rule, .group = group_of(carry, rule)};
        AUTO_LIST StringList paths = {0};
        carry_list_paths(rule->value, &paths);
        for (size_t i = 0; i < paths.count; i++) {
            size_t count = search.group->count;
            AUTO_FREE char *path = fill_in_folder(paths.items[i], carry->directory);
            if (carry->directory[0] || !strstr(paths.items[i], FOLDER_MARK))
                visit_matches(&search, path);
            if (search.group->count > count)
                note_place(&search, path);
        }
        free(search.rule_digest);
    }
}

void carry_add_lines(Carry *carry, const char *path, const char *lines) {
    CarryGroup *group = find_or_add_group(carry, CARRY_PRESET);
    CarriedFile *file = group->files;
    while (file < group->files + group->count && strcmp(file->path, path) != 0)
        file++;
    if (file == group->files + group->count) {
        file = append_file(group, path);
        file->mode = 0600; // some readers refuse a .netrc that others can read
    }
    AUTO_FREE char *version = file->version;
    file->version = string_format("%s %s", version ? version : "", lines);
    free(file->addition);
    file->addition = string_copy(lines);
}

char *carry_digest(const CarryGroup *group) {
    AUTO_BUFFER Buffer listing = {0};
    for (size_t i = 0; i < group->count; i++)
        text_append(&listing, "%s\n%s\n", group->files[i].path, group->files[i].version);
    return group->count > 0 ? digest_text(buffer_text(&listing)) : string_copy("");
}

void carry_free(Carry *carry) {
    for (CarryGroup *group = carry->groups; group < carry->groups + carry->group_count; group++) {
        for (CarriedFile *file = group->files; file < group->files + group->count; file++) {
            free(file->source);
            free(file->path);
            free(file->addition);
            free(file->version);
        }
        free(group->files);
        free(group->name);
        list_free(&group->old_places);
        list_free(&group->new_places);
    }
    free(carry->groups);
    list_free(&carry->never);
    rules_free(&carry->rules);
    *carry = (Carry){0};
}
