#include "cli/git/tracked.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cli/fs/agent_paths.h"
#include "cli/git/index.h"
#include "cli/git/layout.h"
#include "cli/git/scratch.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/tree.h"

// A worktree's folder names the repository that has its objects and settings.
static char *find_common_folder(const char *repository) {
    AUTO_FREE char *file = path_join(repository, "commondir");
    AUTO_BUFFER Buffer text = {0};
    if (!agent_paths_read(file, PATH_MAX, &text, &(Error){0}))
        return string_copy(repository);
    const char *named = buffer_text(&text);
    int length = (int)strcspn(named, "\r\n");
    AUTO_FREE char *path = string_format("%s/%.*s", named[0] == '/' ? "" : repository, length, named);
    return agent_paths_resolve(path, &(Error){0});
}

static bool find_id(const char *repository, const GitFormat *format, const char *name, char id[GIT_ID_TEXT_BYTES]) {
    AUTO_CLOSE int folder = tree_open(AT_FDCWD, repository);
    AUTO_GIT_INDEX GitIndex index = {0};
    if (folder < 0 || !git_index_read(folder, git_format_id_bytes(format), &index, &(Error){0}))
        return false;
    for (const GitIndexEntry *entry = index.entries; entry < index.entries + index.count; entry++) {
        if (entry->stage != 0 || entry->intent_to_add || strcmp(entry->path, name) != 0)
            continue;
        memcpy(id, entry->id, GIT_ID_TEXT_BYTES);
        return true;
    }
    return false;
}

static bool read_blob(const char *common, const GitFormat *format, const char *id, size_t limit, Buffer *contents) {
    Error error = {0};
    AUTO_GIT_SCRATCH GitScratch scratch = {0};
    AUTO_FREE char *objects = path_join(common, "objects");
    if (!git_scratch_make(format, &scratch, &error) || !git_scratch_borrow(&scratch, objects, &error))
        return false;
    AUTO_LIST StringList size = {0};
    if (!git_scratch_list(&scratch, GIT_WORDS("cat-file", "-s", id), NULL, &size, &error))
        return false;
    if (size.count != 1 || strtoull(size.items[0], NULL, 10) > limit)
        return false;
    GitCommand command = {.words = GIT_WORDS("cat-file", "blob", id), .output = contents};
    return git_scratch_run(&scratch, &command, &error);
}

bool git_read_tracked(const char *top, const char *path, size_t limit, Buffer *contents) {
    AUTO_FREE char *tree = string_copy(path);
    AUTO_FREE char *repository = NULL;
    while (!repository && path_go_up(tree) && path_below(tree, top))
        repository = git_folder_of(tree);
    AUTO_FREE char *common = repository ? find_common_folder(repository) : NULL;
    if (!common)
        return false;
    AUTO_GIT_CONFIG GitConfig config = {0};
    GitFormat format = {0};
    if (!git_config_read(common, &config) || !git_format_read(&config, &format, &(Error){0}))
        return false;
    char id[GIT_ID_TEXT_BYTES];
    if (!find_id(repository, &format, path_below(path, tree), id))
        return false;
    return read_blob(common, &(GitFormat){.is_sha256 = format.is_sha256}, id, limit, contents);
}
