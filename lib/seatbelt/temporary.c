#include "lib/seatbelt/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/ceiling.h"

// Each takes a rule on seven operations, and anyone can make more. Seatbelt's compiler is reported to crash at about
// 17,000 rules, which would stop every session.
enum { MAX_CLOSED_ENTRIES = 1024 };

static const char *const temporary_folders[] = {LAYOUT_ROOT "/tmp", LAYOUT_ROOT "/var/tmp"};

bool seatbelt_temporary_is_strict(const Policy *policy, const Policy *ceiling) {
    if (policy->files.strict_tmp.number)
        return true;
    if (ceiling->files.strict_tmp.present)
        return false;
    // An administrator who has listed what may be written means that nothing else may.
    return !ceiling_check_share(ceiling, temporary_folders[0], true, true, &(Error){0});
}

void seatbelt_temporary_folders(StringList *folders) {
    for (size_t i = 0; i < COUNT_OF(temporary_folders); i++)
        list_add(folders, temporary_folders[i]);
}

// What cannot be examined counts as another's.
static bool is_anothers(int folder, const char *name, uid_t account) {
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno != ENOENT;
    return status.st_uid != account;
}

bool seatbelt_temporary_is_free(const char *path, uid_t account) {
    for (size_t i = 0; i < COUNT_OF(temporary_folders); i++) {
        const char *below = path_below(path, temporary_folders[i]);
        if (!below)
            continue;
        AUTO_FREE char *entry = string_format("%s/%.*s", temporary_folders[i], (int)strcspn(below, "/"), below);
        return !below[0] || !is_anothers(AT_FDCWD, entry, account);
    }
    return false;
}

static bool list_others(const char *folder, uid_t account, StringList *paths, Error *error) {
    AUTO_FOLDER DIR *listing = opendir(folder);
    if (!listing)
        return error_errno(error, "it cannot be listed");
    for (const char *name = NULL; (name = folder_next(listing));) {
        if (!is_anothers(dirfd(listing), name, account))
            continue;
        if (paths->count == MAX_CLOSED_ENTRIES)
            return error_set(error, "it holds over %d things to keep from the session; clear it out",
                             MAX_CLOSED_ENTRIES);
        list_adopt(paths, string_format("%s/%s", folder, name));
    }
    return true;
}

// Matches what lies directly in the folder, whose path has no character that is special in a regular expression.
static char *match_entries(Seatbelt *profile, const char *folder) {
    AUTO_FREE char *regex = string_format("^%s/[^/]*$", folder);
    return seatbelt_filter(profile, "regex", regex);
}

static void open_folder(Seatbelt *profile, const char *folder, const StringList *others) {
    seatbelt_allow_path(profile, folder, true);
    seatbelt_allow(profile, SEATBELT_SOCKETS, seatbelt_filter(profile, "subpath", folder));
    // Databases put their sockets at the top, open to everyone, and the person may start one at any time.
    seatbelt_deny(profile, "network-outbound", match_entries(profile, folder));
    for (size_t i = 0; i < others->count; i++)
        seatbelt_hide(profile, SEATBELT_READING " " SEATBELT_WRITING " network-outbound",
                      seatbelt_filter(profile, "subpath", others->items[i]));
    // Without this, `ls -l` fails there.
    seatbelt_allow(profile, "file-read-metadata", match_entries(profile, folder));
}

void seatbelt_write_temporary(Seatbelt *profile, uid_t account, StringList *warnings) {
    // Like /tmp, it is one space for the whole machine, in which each owner's mode is the only wall.
    buffer_append_text(&profile->text, "\n;; System V shared memory, for PostgreSQL.\n(allow ipc-sysv-shm)\n");
    buffer_append_text(&profile->text, "\n;; The temporary folders, but for what others have in them.\n");
    for (size_t i = 0; i < COUNT_OF(temporary_folders); i++) {
        AUTO_LIST StringList others = {0};
        Error error = {0};
        if (list_others(temporary_folders[i], account, &others, &error))
            open_folder(profile, temporary_folders[i], &others);
        else
            list_adopt(warnings, string_format("%s is closed to this session, since %s, or use $TMPDIR",
                                               temporary_folders[i], error.message));
    }
}
