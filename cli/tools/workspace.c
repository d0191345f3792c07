#include "cli/tools/workspace.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/copy.h"
#include "cli/fs/native.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

#define SAMPLE "sample\n"

char *workspace_relative(const char *project, const char *path) {
    const char *below = path[0] == '/' ? path_below(path, project) : path;
    if (!below || path[0] == '~')
        return NULL;
    AUTO_LIST StringList names = {0};
    AUTO_LIST StringList kept = {0};
    list_split(&names, below, '/');
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.items[i], ".") != 0)
            list_add(&kept, names.items[i]);
    return list_contains(&kept, "..") ? NULL : list_join(&kept, "/");
}

// Opens the folder that `relative` is to go in, making it. It follows no link that a fixture may hold.
static int make_parent(int workspace, const char *relative) {
    AUTO_LIST StringList names = {0};
    AUTO_CLOSE int at = tree_open(workspace, ".");
    list_split(&names, relative, '/');
    for (size_t i = 0; at >= 0 && i + 1 < names.count; i++) {
        AUTO_CLOSE int parent = descriptor_take(&at);
        mkdirat(parent, names.items[i], 0755);
        at = tree_open(parent, names.items[i]);
    }
    return descriptor_take(&at);
}

// Copies a word of the command if it names a file in the project. A failure is not reported: the tool's run shows it.
static void copy_named_file(int workspace, int source, const char *project, const char *path) {
    AUTO_FREE char *relative = workspace_relative(project, path);
    if (!relative || !relative[0])
        return;
    AUTO_CLOSE int file = copy_open_below(source, relative);
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    AUTO_CLOSE int parent = make_parent(workspace, relative);
    copy_as_own(source, relative, parent, path_name(relative), &(Error){0});
}

// Whether the project has a folder there. If it has nothing there, a name with no dot is taken for a folder's.
static bool stands_for_folder(const char *project, const char *relative, bool is_write_share) {
    AUTO_FREE char *real = string_format("%s/%s", project, relative);
    struct stat status;
    if (lstat(real, &status) == 0)
        return S_ISDIR(status.st_mode);
    return is_write_share || !strchr(path_name(relative), '.');
}

// Puts something at a path, or at each of a list of paths, unless the workspace has it: a sample file, or a folder that
// holds one. A folder that is shared for writing is left empty.
static void add_sample(int workspace, const char *project, const json_t *path, bool is_write_share) {
    for (size_t i = 0; i < json_array_size(path); i++)
        add_sample(workspace, project, json_array_get(path, i), is_write_share);
    AUTO_FREE char *relative = json_is_string(path) ? workspace_relative(project, json_string_value(path)) : NULL;
    if (!relative)
        return;
    struct stat status;
    if (relative[0] && fstatat(workspace, relative, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return;
    bool is_folder = stands_for_folder(project, relative, is_write_share);
    AUTO_FREE char *file = is_folder ? string_format("%s/sample.txt", relative) : string_copy(relative);
    AUTO_CLOSE int parent = make_parent(workspace, file);
    if (is_folder && is_write_share)
        return;
    if (faccessat(parent, path_name(file), F_OK, 0) != 0)
        file_write_text(parent, path_name(file), SAMPLE, 0644, &(Error){0});
}

static int open_fixture(int source, const char *project, const char *fixture) {
    AUTO_FREE char *relative = workspace_relative(project, fixture);
    if (!relative)
        return -1;
    return relative[0] ? copy_open_below(source, relative) : tree_open(source, ".");
}

static bool copy_fixture(int workspace, int source, const char *project, const char *fixture, Error *error) {
    AUTO_CLOSE int folder = open_fixture(source, project, fixture);
    if (folder < 0)
        return error_set(error, "its fixture, %s, must be a folder in the project, with no link on the way", fixture);
    if (!copy_tree(folder, workspace, error))
        return false;
    // A manifest in the copy would be read too, and found untrusted.
    return tree_remove(workspace, PROJECT_POLICY_NAME, error);
}

bool workspace_fill(const char *workspace, const char *project, const Tool *tool, Error *error) {
    AUTO_CLOSE int target = tree_open(AT_FDCWD, workspace);
    if (target < 0)
        return error_errno(error, "cannot open %s", workspace);
    AUTO_CLOSE int source = tree_open(AT_FDCWD, project);
    if (source < 0)
        return error_errno(error, "cannot open %s", project);
    if (tool->fixture[0] && !copy_fixture(target, source, project, tool->fixture, error))
        return false;
    for (size_t i = 0; i < json_array_size(tool->command); i++)
        copy_named_file(target, source, project, json_string_value(json_array_get(tool->command, i)));
    for (size_t i = 0; i < json_array_size(tool->paths); i++)
        add_sample(target, project, json_object_get(tool->example, json_string_value(json_array_get(tool->paths, i))),
                   false);
    for (size_t i = 0; i < tool->policy.files.write.count; i++) {
        AUTO_JSON *path = json_from_text(tool->policy.files.write.items[i].text);
        add_sample(target, project, path, true);
    }
    // An empty policy file marks the workspace as the top of a project.
    return file_write_text(target, PROJECT_POLICY_NAME, "{}\n", 0644, error);
}

typedef struct {
    const char *workspace;
    json_t *entries;
} Scan;

static bool note_entry(int folder, const char *name, const struct stat *status, void *context, Error *error) {
    const Scan *scan = context;
    char above[PATH_MAX];
    const char *below = platform_descriptor_path(folder, above) ? path_below(above, scan->workspace) : NULL;
    if (!below)
        return error_errno(error, "cannot tell where %s is", name);
    AUTO_FREE char *path = string_format("%s%s%s", below, below[0] ? "/" : "", name);
    // Two things are left out. A folder's size and time change with its entries, which are listed themselves. And
    // sharing by ACL changes the group's permission bits.
    bool is_folder = S_ISDIR(status->st_mode);
    json_object_set_new_nocheck(scan->entries, path,
                                json_pack("[iII]", (int)(status->st_mode & ~(mode_t)S_IRWXG),
                                          is_folder ? (json_int_t)0 : (json_int_t)status->st_size,
                                          is_folder ? (json_int_t)0 : (json_int_t)native_modified(status)));
    return true;
}

json_t *workspace_scan(const char *workspace, Error *error) {
    AUTO_JSON *entries = json_object();
    AUTO_CLOSE int folder = tree_open(AT_FDCWD, workspace);
    if (!tree_walk(folder, note_entry, &(Scan){workspace, entries}, error))
        return NULL;
    return json_incref(entries);
}
