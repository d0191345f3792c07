// Setting aside. Nothing is deleted, and git's own locks are not waited for, since the agent could hold them.
#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli/git/check.h"
#include "lib/base/descriptor.h"
#include "lib/base/draft.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

// Random, so that the agent cannot take the name first.
static char *choose_name(const char *name) {
    return string_format(SET_ASIDE_PREFIX "%08x-%.100s", randombytes_random(), name);
}

// Sets errno when it returns false.
static bool write_draft(int folder, const Version *version, Draft *draft) {
    AUTO_FREE char *name = choose_name("draft.lock");
    if (S_ISLNK(version->mode))
        return draft_create_symlink(draft, folder, name, buffer_text(&version->contents));
    if (!draft_create(draft, folder, name, 0600))
        return false;
    if (!descriptor_write_all(draft->fd, version->contents.data, version->contents.length))
        return false;
    if (fchmod(draft->fd, version->mode & 0777) != 0)
        return false;
    return draft_close(draft);
}

bool put_in_place(int folder, const char *name, const Version *version) {
    AUTO_OPENED Opened writable = {.fd = -1};
    opened_open(folder, ".", S_IRWXU, &writable);
    AUTO_DRAFT Draft draft = {0};
    if (!write_draft(folder, version, &draft))
        return false;
    return draft_commit(&draft, name);
}

static void fail(Check *check, const GitFile *file, const char *state) {
    Error error;
    error_errno(&error, "cannot set %s aside (%s)", file->path, state);
    check_fail(check, &error);
}

// A symbolic ref can name any path in the repository, and git would write that ref through a link. So a link, and
// anything else that is neither a file nor a folder, becomes a file that holds its target.
static void turn_into_file(Check *check, const GitFile *file) {
    AUTO_VERSION Version version = {0};
    if (!version_read(file->folder, file->name, &file->status, 0, &version))
        return;
    if (!version.is_whole)
        buffer_free(&version.contents);
    version.mode = S_IFREG | 0644;
    if (put_in_place(file->folder, file->name, &version))
        return;
    // It must go even if the disk is full.
    if (unlinkat(file->folder, file->name, 0) != 0 && errno != ENOENT)
        fail(check, file, "it is still there");
}

// With one of these in it, git could take a folder for a repository.
static bool marks_a_repository(const char *name) {
    return strcasecmp(name, "HEAD") == 0 || git_name_is_dot_git(name, strlen(name));
}

void disarm(Check *check, const GitFile *file) {
    if (!S_ISREG(file->status.st_mode) && !S_ISDIR(file->status.st_mode))
        turn_into_file(check, file);
    if (!marks_a_repository(file->name))
        return;
    AUTO_OPENED Opened writable = {.fd = -1};
    opened_open(file->folder, ".", S_IRWXU, &writable);
    AUTO_FREE char *name = choose_name(file->name);
    if (renameat(file->folder, file->name, file->folder, name) != 0 && errno != ENOENT)
        fail(check, file, "it is still there");
}

// Sets errno when it returns false.
static bool move(const GitFile *file, int top, const char *aside) {
    // To move a folder to another changes its "..", so it must be writable too.
    AUTO_OPENED Opened itself = {.fd = -1};
    if (S_ISDIR(file->status.st_mode))
        opened_open(file->folder, file->name, S_IRWXU, &itself);
    int moved = renameat(file->folder, file->name, top, aside);
    int cause = errno;
    opened_close(&itself);
    errno = cause;
    return moved == 0;
}

// Returns whether the file is now at `aside`.
static bool replace(Check *check, const GitFile *file, int top, const char *aside, const Version *replacement) {
    // With a hard link there is no moment at which git finds the file missing. Not every file can have one.
    bool is_linked =
        replacement && S_ISREG(file->status.st_mode) && linkat(file->folder, file->name, top, aside, 0) == 0;
    if (!is_linked && !move(file, top, aside)) {
        if (errno != ENOENT)
            fail(check, file, "it is still there");
        return false;
    }
    if (!replacement || put_in_place(file->folder, file->name, replacement))
        return true;
    fail(check, file, "nothing could be put in its place");
    // The file must go even so, or an agent could keep it in place by filling the disk.
    if (is_linked)
        unlinkat(file->folder, file->name, 0);
    return true;
}

// The policy hides files by their names. So what could be such a file keeps its name, in a new folder, or the next
// session could read it. Returns that folder, or -1.
static int make_holder(const GitFile *file, int top, const char *name) {
    bool is_plain = S_ISREG(file->status.st_mode) || S_ISDIR(file->status.st_mode);
    errno = 0;
    if (!file->repository || !is_plain || marks_a_repository(file->name))
        return -1;
    if (mkdirat(top, name, 0777) != 0)
        return -1;
    return tree_open(top, name);
}

char *set_aside(Check *check, const GitFile *file, const Version *replacement) {
    Repository *repository = file->repository;
    int top = repository ? repository->fd : file->folder;
    AUTO_OPENED Opened writable_top = {.fd = -1};
    AUTO_OPENED Opened writable_folder = {.fd = -1};
    opened_open(top, ".", S_IRWXU, &writable_top);
    opened_open(file->folder, ".", S_IRWXU, &writable_folder);
    AUTO_FREE char *name = choose_name(file->name);
    AUTO_CLOSE int holder = make_holder(file, top, name);
    // With the disk full, what git would obey must go even so.
    if (holder < 0 && errno != 0 && file->kind == GIT_ENTRY_UNKNOWN) {
        fail(check, file, "it is still there");
        return NULL;
    }
    GitFile aside = {.folder = holder < 0 ? top : holder, .name = holder < 0 ? name : file->name};
    if (!replace(check, file, aside.folder, aside.name, replacement && replacement->is_whole ? replacement : NULL))
        return NULL;
    int top_length = repository ? (int)strlen(repository->path) : (int)(path_name(file->path) - file->path - 1);
    char *path =
        string_format("%.*s/%s%s%s", top_length, file->path, name, holder < 0 ? "" : "/", holder < 0 ? "" : file->name);
    aside.path = path;
    if (!git_file_find(&aside))
        return path;
    disarm(check, &aside);
    if (repository && S_ISDIR(aside.status.st_mode))
        list_add(&repository->set_aside, name);
    return path;
}

static char *describe_restoring(const GitFile *file, const Version *link, const char *aside) {
    AUTO_FREE char *to = text_quote_word(file->path);
    AUTO_FREE char *from = text_quote_word(link->is_whole ? buffer_text(&link->contents) : aside);
    if (link->is_whole)
        return string_format("ln -sfn -- %s %s", from, to);
    return S_ISREG(file->status.st_mode) || S_ISDIR(file->status.st_mode) ? string_format("mv %s %s", from, to) : NULL;
}

void set_aside_and_tell(Check *check, const GitFile *file, const char *reason) {
    const Version *accepted = baseline_find(&check->guard->accepted, file->path);
    AUTO_VERSION Version link = {0};
    if (S_ISLNK(file->status.st_mode))
        version_read(file->folder, file->name, &file->status, 0, &link);
    AUTO_FREE char *aside = set_aside(check, file, accepted ? accepted : check_original(check, file));
    if (!aside)
        return;
    AUTO_FREE char *restore = describe_restoring(file, &link, aside);
    if (reason) {
        check_tell(check, file->path, reason, restore);
        return;
    }
    // Many tools leave an empty file as a mark, and nobody will miss one.
    bool is_empty = S_ISREG(file->status.st_mode) && file->status.st_size == 0;
    AUTO_FREE char *notice =
        is_empty ? string_copy("")
                 : string_format("%s: set aside, since it is not one of git's own files. If you want it: %s",
                                 file->path, restore);
    check_tell_notice(check, &(GuardFinding){file->path, "not one of git's own files", notice, .is_inert = true});
}
