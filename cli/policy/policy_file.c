#include "cli/policy/policy_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/tree.h"

// Each trusted file has an entry in this folder of the caller's state, named by the hash of the file's path. It holds
// the heading, the hash of the file's contents, and the path.
#define TRUST_FOLDER "trust"
#define TRUST_HEADING "sandvault-trust 1 sha256 "

enum { TRUST_ENTRY_MAX_BYTES = 2 * PATH_MAX };

static char *entry_path(const char *path) {
    char name[SHA256_HEX_SIZE];
    sha256_hex(path, strlen(path), name);
    return string_format("%s/" TRUST_FOLDER "/%s", caller_state_folder(), name);
}

static char *entry_text(const PolicyFile *file) {
    return string_format(TRUST_HEADING "%s\n%s\n", file->hash, file->source.name);
}

static Trust look_up_trust(const PolicyFile *file) {
    AUTO_FREE char *path = entry_path(file->source.name);
    AUTO_FREE char *expected = entry_text(file);
    // XDG_STATE_HOME may lead into something that another command shared.
    if (agent_paths_writers(path, NULL) & WRITER_AGENT)
        return TRUST_NEVER_GIVEN;
    AUTO_BUFFER Buffer entry = {0};
    if (!file_read(AT_FDCWD, path, TRUST_ENTRY_MAX_BYTES, &entry, &(Error){0}))
        return TRUST_NEVER_GIVEN;
    return strcmp(buffer_text(&entry), expected) == 0 ? TRUST_GIVEN : TRUST_OUTDATED;
}

static bool parse(const char *name, PolicyFile *file, Error *error) {
    return source_parse(name, buffer_text(&file->bytes), file->bytes.length, &file->source, error);
}

bool policy_file_read_stream(const char *path, PolicyFile *file, Error *error) {
    AUTO_CLOSE int fd = agent_paths_open_input(path, error);
    if (fd < 0)
        return false;
    if (!file_read_descriptor(fd, SOURCE_MAX_BYTES, &file->bytes, error))
        return error_wrap(error, "%s", path);
    return parse(path, file, error);
}

bool policy_file_read(const char *path, const char *project, PolicyFile *file, Error *error) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return error_errno(error, "cannot open %s", path);
    if (agent_paths_is_stream(path))
        return policy_file_read_stream(path, file, error);
    if (project)
        agent_paths_assume(project);
    AUTO_FREE char *real = agent_paths_resolve(path, error);
    if (!real)
        return false;
    if (!agent_paths_read(real, SOURCE_MAX_BYTES, &file->bytes, error))
        return false;
    if (!parse(real, file, error))
        return false;
    // Whoever names another user's file has chosen to rely on that user.
    if (agent_paths_writers(real, NULL) & ~(Writers)WRITER_PEER) {
        sha256_hex(buffer_text(&file->bytes), file->bytes.length, file->hash);
        file->trust = look_up_trust(file);
    }
    return true;
}

bool policy_file_is_trusted(const PolicyFile *file) {
    return file->trust == TRUST_NOT_NEEDED || file->trust == TRUST_GIVEN;
}

bool policy_file_trust(const PolicyFile *file, Error *error) {
    AUTO_CLOSE int folder = caller_lock_state(TRUST_FOLDER, error);
    if (folder < 0)
        return false;
    AUTO_FREE char *path = entry_path(file->source.name);
    AUTO_FREE char *text = entry_text(file);
    return file_replace(AT_FDCWD, path, text, strlen(text), 0600, error);
}

bool policy_file_distrust(const char *path, Error *error) {
    AUTO_FREE char *real = caller_resolve(path);
    AUTO_FREE char *entry = entry_path(real);
    if (unlink(entry) == 0)
        return true;
    if (errno == ENOENT)
        return error_set(error, "%s is not trusted", real);
    return error_errno(error, "cannot remove %s", entry);
}

// A path in a policy may be relative to the project. One that climbs out of it leads elsewhere from another folder.
static bool means_the_same(const PolicyFile *file, const char *from, const char *to) {
    size_t length = (size_t)(path_name(from) - from);
    if (length == (size_t)(path_name(to) - to) && strncmp(from, to, length) == 0)
        return true;
    AUTO_FREE char *text = json_dumps(file->source.document, JSON_COMPACT);
    return text && !strstr(text, "..");
}

// The file is read at its new path, and counts as trusted if the entry for its old one has the same hash.
static void move_entry(const char *old_path, const char *from, const char *to) {
    AUTO_FREE char *new_path = path_join(to, path_below(old_path, from));
    AUTO_POLICY_FILE PolicyFile file = {0};
    if (!policy_file_read(new_path, to, &file, &(Error){0}) || !file.source.name ||
        strcmp(file.source.name, new_path) != 0)
        return;
    PolicyFile as_before = {.source.name = (char *)old_path};
    memcpy(as_before.hash, file.hash, sizeof file.hash);
    if (look_up_trust(&as_before) != TRUST_GIVEN || !means_the_same(&file, from, to))
        return;
    if (policy_file_trust(&file, &(Error){0}))
        policy_file_distrust(old_path, &(Error){0});
}

void policy_file_move_trust(const char *from, const char *to) {
    AUTO_FREE char *path = path_join(caller_state_folder(), TRUST_FOLDER);
    AUTO_CLOSE int folder = tree_open(AT_FDCWD, path);
    AUTO_LIST StringList names = {0};
    if (folder >= 0)
        tree_list_names(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_BUFFER Buffer entry = {0};
        file_read(folder, names.items[i], TRUST_ENTRY_MAX_BYTES, &entry, &(Error){0});
        const char *line = strchr(buffer_text(&entry), '\n');
        AUTO_FREE char *trusted = line ? string_format("%.*s", (int)strcspn(line + 1, "\n"), line + 1) : NULL;
        if (trusted && path_below(trusted, from))
            move_entry(trusted, from, to);
    }
}

void policy_file_free(PolicyFile *file) {
    source_free(&file->source);
    buffer_free(&file->bytes);
}
