#include "cli/fs/agent_paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/mounts.h"
#include "cli/fs/native.h"
#include "lib/base/account.h"
#include "lib/base/descriptor.h"
#include "lib/base/encoding.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"
#include "lib/base/settings.h"
#include "lib/base/text.h"
#include "lib/policy/symlinks.h"
#include "lib/proto/plan.h"

#define NANOSECONDS 1000000000ULL
// The clock that stamps files runs up to one tick behind the one that we read.
#define CLOCK_TICK (NANOSECONDS / 50)
#define NEVER UINT64_MAX

// A walk down a real path from "/".
typedef struct {
    const WritableList *list;
    bool accepts_old; // what has not changed since before it was shared counts as not written
    Error *why;
    uint64_t since; // when the earliest share on the way was first shared, or NEVER
    struct stat parent;
    Writers writers;
} Descent;

static WritableList assumed;

static bool is_account_uid(uid_t uid) {
#ifdef LAYOUT_FIRST_EPHEMERAL_UID
    if (uid >= LAYOUT_FIRST_EPHEMERAL_UID && uid < LAYOUT_FIRST_EPHEMERAL_UID + LAYOUT_EPHEMERAL_UIDS)
        return true;
#endif
    if (uid >= LAYOUT_FIRST_UID && uid <= LAYOUT_LAST_UID)
        return true;
    Settings settings;
    if (!settings_read(&settings, &(Error){0}))
        return true;
    return uid >= settings.first_uid && uid <= settings.last_uid;
}

static bool is_callers_or_roots(const struct stat *status) {
    return status->st_uid == 0 || status->st_uid == geteuid();
}

// Another user's list is closed to us, and what their agents write is theirs, so all that they own counts.
static Writers writers_as_owner(uid_t uid) {
    static uid_t last_asked;
    static Writers answer;
    if (uid == last_asked)
        return answer;
    last_asked = uid;
    const struct passwd *user = getpwuid(uid);
    bool is_account = user ? text_starts_with(user->pw_name, PROJECT_ACCOUNT_PREFIX) : is_account_uid(uid);
    if (is_account)
        answer = WRITER_AGENT;
    else
        answer = user && account_in_group(user, CALLERS_GROUP) ? WRITER_PEER : 0;
    return answer;
}

// Whether the entry names this file, or whatever now has the entry's path. `status` is NULL for a missing file.
static bool entry_matches(const WritablePath *entry, const char *path, size_t length, const struct stat *status) {
    if (status && entry->identity.inode == status->st_ino) {
        FileIdentity identity = file_identity(path, status);
        if (file_identities_match(&entry->identity, &identity))
            return true;
    }
    if (entry->path_length != length || strcasecmp(entry->path, path) != 0)
        return false;
    if (strcmp(entry->path, path) == 0)
        return true;
    // The file system says whether letter case matters.
    struct stat named;
    if (!status || lstat(entry->path, &named) != 0)
        return false;
    return named.st_dev == status->st_dev && named.st_ino == status->st_ino;
}

static void look_up(Descent *descent, const WritableList *list, const char *path, const struct stat *status) {
    size_t length = strlen(path);
    for (const WritablePath *entry = list->items; entry < list->items + list->count; entry++) {
        if (entry->since >= descent->since || !entry_matches(entry, path, length, status))
            continue;
        descent->since = entry->since;
        if (list == &assumed)
            error_set(descent->why, "agents can write %s", path);
        else if (strcmp(entry->path, path) == 0)
            error_set(descent->why, "%s was shared for writing", path);
        else
            error_set(descent->why, "%s was shared for writing, as %s", path, entry->path);
    }
}

// Only the kernel sets the time of change, and it does so when a file is made, linked or renamed.
static bool is_older(const struct stat *status, uint64_t time) {
    uint64_t changed = (uint64_t)native_changed(status);
    // Some file systems round down to one second, or two.
    if (changed % NANOSECONDS == 0)
        changed += 2 * NANOSECONDS;
    return changed < time;
}

// A name has meant the same file since then if either the file or the folder that holds it is unchanged.
static bool is_unmoved(const Descent *descent, const struct stat *status) {
    return status && (is_older(status, descent->since) || is_older(&descent->parent, descent->since));
}

// Where a file's other names are cannot be found out. Package managers link one file into many projects.
static bool may_be_linked_into_share(const WritableList *list, const char *path, const struct stat *status) {
    if (status->st_nlink < 2 || status->st_uid != geteuid() || share_is_system_path(path))
        return false;
    for (const WritablePath *entry = list->items; entry < list->items + list->count; entry++)
        if (entry->identity.device == (uint64_t)status->st_dev)
            return true;
    return false;
}

// In a folder such as /tmp, anyone can take a free name, but nobody can replace what is another's.
static bool is_open_to_anyone(const struct stat *parent, const struct stat *status, bool is_last) {
    if (parent->st_mode & S_IWOTH) {
        bool is_kept_safe = (parent->st_mode & S_ISVTX) && status && is_callers_or_roots(status);
        if (!is_kept_safe)
            return true;
    }
    if (!status || !is_last)
        return false;
    return (S_ISDIR(status->st_mode) || S_ISREG(status->st_mode)) && (status->st_mode & S_IWOTH);
}

// The first reason is the one that is told.
static void note_others(Descent *descent, Writers writers, const char *path, const char *reason) {
    if (descent->writers == 0 && descent->since == NEVER)
        error_set(descent->why, "%s %s", path, reason);
    descent->writers |= writers;
}

// Judges one more component, with which `path` ends. False if it is an agent's, which settles the matter.
static bool step(Descent *descent, const char *path, bool is_last) {
    struct stat found;
    const struct stat *status = lstat(path, &found) == 0 ? &found : NULL;
    bool is_in_share = descent->since != NEVER;
    if (is_in_share && !is_unmoved(descent, status))
        return false;
    look_up(descent, &assumed, path, status);
    look_up(descent, descent->list, path, status);
    if (descent->since != NEVER && (!descent->accepts_old || descent->since == 0))
        return false;
    Writers by_owner = status && !is_callers_or_roots(status) ? writers_as_owner(status->st_uid) : 0;
    if (by_owner == WRITER_AGENT)
        return error_set(descent->why, "%s belongs to an agent's account", path);
    // Through another hard link a file's contents can be changed, but not its name, nor a symbolic link's target.
    bool contents_matter = !descent->accepts_old && status && S_ISREG(status->st_mode);
    if (contents_matter && may_be_linked_into_share(descent->list, path, status))
        return error_set(descent->why, "%s has other hard links, which may lie where agents can write", path);
    if (by_owner)
        note_others(descent, by_owner, path, "belongs to another user who runs agents");
    if (is_open_to_anyone(&descent->parent, status, is_last))
        note_others(descent, WRITER_ANYONE, path, "is in any user's reach");
    descent->parent = status ? *status : (struct stat){0};
    return true;
}

static Writers judge_name(const WritableList *list, const char *real, bool accepts_old, Error *why) {
    Descent descent = {.list = list, .accepts_old = accepts_old, .why = why, .since = NEVER};
    AUTO_FREE char *partial = string_copy(real);
    for (size_t end = 0; real[end];) {
        end += 1 + strcspn(real + end + 1, "/");
        partial[end] = '\0';
        if (!step(&descent, partial, !real[end]))
            return descent.writers | WRITER_AGENT;
        partial[end] = real[end];
    }
    return descent.writers;
}

// `real` has no link before its last component.
static Writers judge(const char *real, bool accepts_old, Error *why) {
    // In a sandbox this program is the agent's own, and has nothing to keep from it.
    if (caller_is_inside())
        return 0;
    const WritableList *list = writable_list_current(why);
    if (!list)
        return WRITER_AGENT;
    Writers writers = judge_name(list, real, accepts_old, why);
    if (writers & WRITER_AGENT)
        return writers;
    AUTO_LIST StringList names = {0};
    mounts_list_other_names(real, &names);
    // Another name matters only if it was shared: the modes of the folders above it say nothing of this one.
    for (size_t i = 0; i < names.count; i++) {
        Error reason;
        if (judge_name(list, names.items[i], accepts_old, &reason) & WRITER_AGENT) {
            *why = reason;
            return writers | WRITER_AGENT;
        }
    }
    return writers;
}

typedef struct {
    bool accepts_old;
    Writers *writers; // of the link that was refused
    Error *why;
} LinkQuestion;

static bool may_follow(const char *link, const struct stat *status, const void *context) {
    const LinkQuestion *question = context;
    *question->writers = judge(link, question->accepts_old, question->why);
    return *question->writers == 0;
}

static char *resolve(const char *path, bool accepts_old, Writers *writers, Error *error) {
    AUTO_FREE char *absolute = caller_make_absolute(path);
    Error why = {0};
    *writers = 0;
    LinkQuestion question = {accepts_old, writers, &why};
    AUTO_FREE char *refused = NULL;
    AUTO_FREE char *real = symlinks_resolve(absolute, may_follow, &question, &refused);
    if (!refused)
        return TAKE(real);
    if (*writers == 0) {
        *writers = WRITER_AGENT;
        error_set(error, "%s is a link that loops, or is too long to check", refused);
    } else {
        error_set(error, "%s is a link that an agent could have made (%s)", refused, why.message);
    }
    error->code = ELOOP;
    return NULL;
}

char *agent_paths_resolve(const char *path, Error *error) {
    char *real = resolve(path, true, &(Writers){0}, error);
    if (real)
        return real;
    AUTO_FREE char *cause = string_copy(error->message);
    error_set(error, "%s; name the real path instead", cause);
    error->code = ELOOP;
    return NULL;
}

char *agent_paths_resolve_as_far_as_safe(const char *path) {
    AUTO_FREE char *absolute = caller_make_absolute(path);
    LinkQuestion question = {true, &(Writers){0}, &(Error){0}};
    return symlinks_resolve(absolute, may_follow, &question, NULL);
}

// Old links count here too, since whoever asks is about to use the path, and a running agent could replace them.
Writers agent_paths_writers(const char *path, Error *why) {
    Error unread;
    if (!why)
        why = &unread;
    Writers writers = 0;
    AUTO_FREE char *real = resolve(path, false, &writers, why);
    if (!real)
        return writers;
    // In "project/a/../../b", the agent can make a link of "a" later.
    for (const char *up = strstr(path, "/.."); up; up = strstr(up + 1, "/..")) {
        AUTO_FREE char *before = string_format("%.*s/", (int)(up - path), path);
        AUTO_FREE char *passed = resolve(before, false, &writers, why);
        if (!passed || (judge(passed, false, why) & WRITER_AGENT))
            return WRITER_AGENT;
    }
    return judge(real, false, why);
}

bool agent_could_write(const char *path, Error *why) {
    return agent_paths_writers(path, why) != 0;
}

bool agent_could_have_named(const char *real) {
    return judge(real, true, &(Error){0}) & ~(Writers)WRITER_PEER;
}

static int open_real(const char *path, int flags, Error *error) {
    AUTO_FREE char *real = agent_paths_resolve(path, error);
    if (!real)
        return -1;
    AUTO_CLOSE int fd = open(real, flags | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    if (fd < 0) {
        error_errno(error, "cannot open %s", path);
        return -1;
    }
    // A folder on the way may have become a link since it was looked at. A Mac answers in the letter case on its disk.
    char opened[PATH_MAX];
    if (!platform_descriptor_path(fd, opened) || strcasecmp(opened, real) != 0) {
        error_set(error, "%s moved while it was being opened", path);
        return -1;
    }
    return descriptor_take(&fd);
}

int agent_paths_open(const char *path, int flags, Error *error) {
    return open_real(path, flags | O_NONBLOCK, error);
}

bool agent_paths_is_stream(const char *path) {
    return text_starts_with(path, "/dev/fd/") || text_starts_with(path, "/proc/self/fd/") ||
           strcmp(path, "/dev/stdin") == 0;
}

int agent_paths_open_input(const char *path, Error *error) {
    if (!agent_paths_is_stream(path))
        return open_real(path, O_RDONLY, error);
    int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        error_errno(error, "cannot open %s", path);
    return fd;
}

int agent_paths_open_file(const char *path, struct stat *status, Error *error) {
    AUTO_CLOSE int fd = agent_paths_open(path, O_RDONLY, error);
    if (fd < 0)
        return -1;
    if (fstat(fd, status) != 0) {
        error_errno(error, "cannot examine %s", path);
        return -1;
    }
    if (!S_ISREG(status->st_mode)) {
        error_set(error, "%s is not a regular file", path);
        return -1;
    }
    return descriptor_take(&fd);
}

bool agent_paths_read(const char *path, size_t limit, Buffer *contents, Error *error) {
    AUTO_CLOSE int fd = agent_paths_open_file(path, &(struct stat){0}, error);
    if (fd < 0)
        return false;
    if (!file_read_descriptor(fd, limit, contents, error))
        return error_wrap(error, "%s", path);
    return true;
}

bool agent_paths_read_text(const char *path, size_t limit, Buffer *text, Error *error) {
    AUTO_BUFFER Buffer bytes = {0};
    if (!agent_paths_read(path, limit, &bytes, error))
        return false;
    if (!encoding_decode_lines(buffer_text(&bytes), bytes.length, text, error))
        return error_wrap(error, "%s", path);
    return true;
}

bool agent_paths_is_recorded(const char *path) {
    Descent descent = {.why = &(Error){0}, .since = NEVER};
    const WritableList *list = writable_list_current(descent.why);
    if (!list)
        return true;
    AUTO_FREE char *above = string_copy(path);
    do {
        struct stat status;
        look_up(&descent, list, above, lstat(above, &status) == 0 ? &status : NULL);
    } while (path_go_up(above));
    return descent.since != NEVER;
}

void agent_paths_assume(const char *path) {
    if (!writable_list_has_path(&assumed, path))
        writable_list_add(&assumed, path, 0);
}

// What is mounted in a share is written through it, and keeps its other names once it has been unmounted.
static void add_with_mounts(WritableList *additions, const StringList *paths, uint64_t since) {
    for (size_t i = 0; paths && i < paths->count; i++) {
        AUTO_LIST StringList places = {0};
        list_add(&places, paths->items[i]);
        mounts_list_below(paths->items[i], &places);
        for (size_t place = 0; place < places.count; place++)
            writable_list_add(additions, places.items[place], since);
    }
}

bool agent_paths_record(const StringList *projects, const StringList *others, Error *error) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    AUTO_WRITABLE_LIST WritableList additions = {0};
    add_with_mounts(&additions, projects, 0);
    add_with_mounts(&additions, others, (uint64_t)now.tv_sec * NANOSECONDS + (uint64_t)now.tv_nsec - CLOCK_TICK);
    if (!writable_list_store(&additions, error))
        return error_wrap(error, "cannot note what is shared for writing");
    return true;
}

bool agent_paths_record_project(const char *project, Error *error) {
    AUTO_LIST StringList projects = {0};
    list_add(&projects, project);
    return agent_paths_record(&projects, NULL, error);
}
