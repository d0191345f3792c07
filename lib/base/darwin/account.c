// Accounts in the local directory node. A record is made whole by dsimport or, failing that, a key at a time by dscl.
// Either may leave half a record, which the other, or a later run, finishes.
#include "lib/base/account.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/darwin/system.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/process.h"
#include "lib/base/status.h"

#define NO_SHELL "/usr/bin/false"
// dsimport reads only a regular file. Nobody but root can enter this folder.
#define IMPORT_FILE LAYOUT_PROJECTS "/import"
#define IMPORT_REPORT LAYOUT_PROJECTS "/import.plist"
// Four characters: the end of a record, the escape, and the separators of fields and of values. Then the fields.
// Password is not among them. dsimport can take its "*" for the password itself, and with none nobody can log in.
#define IMPORT_HEADING                                                                                                 \
    "0x0A 0x5C 0x3A 0x2C dsRecTypeStandard:Users 7 "                                                                   \
    "RecordName UniqueID PrimaryGroupID RealName NFSHomeDirectory UserShell dsAttrTypeNative:IsHidden\n"

// dscl's exit status is the low byte of the directory's error number, without its sign. -14988 means that the directory
// is busy for the moment, and -14009 that there is no such account.
enum { DSCL_BUSY = 140, DSCL_NOT_FOUND = 185, DSCL_TRIES = 6 };
// The range that macOS leaves to other vendors' services.
enum { FIRST_SERVICE_ID = 450, LAST_SERVICE_ID = 499 };
enum { CACHE_TIMEOUT_MS = 3000, SERVICE_TIMEOUT_SECONDS = 10, PERSON_TIMEOUT_SECONDS = 120 };

typedef struct {
    const char *name;
    uid_t id;
    const char *number; // the same as text
    const char *full_name;
    const char *home;
} Record;

// A change can wait for ever on a dialog that asks for consent. Only a person at a terminal is there to answer it.
static bool run_tool(const char *const *command, Error *error) {
    unsigned limit = isatty(STDIN_FILENO) ? PERSON_TIMEOUT_SECONDS : SERVICE_TIMEOUT_SECONDS;
    if (process_run_within(command, limit, error))
        return true;
    if (error->code == STATUS_SIGNAL_BASE + SIGALRM)
        return error_set(error, "%s did not finish in %u seconds; macOS may be asking for consent", command[0], limit);
    return false;
}

static bool dscl(const char *verb, const char *user, const char *key, const char *value, Error *error) {
    AUTO_FREE char *path = string_format("/Users/%s", user);
    for (int tries = 1;; tries++) {
        if (run_tool((const char *[]){"dscl", ".", verb, path, key, value, NULL}, error))
            return true;
        if (error->code != DSCL_BUSY || tries == DSCL_TRIES)
            return false;
        clock_sleep_ms(10L << tries);
    }
}

static bool edit_group(const char *action, const char *user, const char *group, Error *error) {
    return run_tool((const char *[]){"dseditgroup", "-o", "edit", action, user, "-t", "user", group, NULL}, error);
}

// Look-ups go through a cache, which lags behind a change. This pauses between two of them, and fails at the deadline.
static bool wait_for_cache(int64_t deadline) {
    clock_sleep_ms(10);
    return clock_now_ms() < deadline;
}

static bool choose_service_id(gid_t *id, Error *error) {
    for (*id = LAST_SERVICE_ID; *id >= FIRST_SERVICE_ID; --*id)
        if (!getpwuid(*id) && !getgrgid(*id))
            return true;
    return error_set(error, "every ID from %d to %d is taken; free one", FIRST_SERVICE_ID, LAST_SERVICE_ID);
}

// `id` may be ACCOUNT_ANY_ID, and is then replaced.
static bool create_group(const char *name, gid_t *id, Error *error) {
    if (!getgrnam(name)) {
        if (*id == ACCOUNT_ANY_ID && !choose_service_id(id, error))
            return false;
        AUTO_FREE char *number = string_format("%u", *id);
        if (!run_tool((const char *[]){"dseditgroup", "-o", "create", "-i", number, name, NULL}, error))
            return false;
    }
    for (int64_t deadline = clock_now_ms() + CACHE_TIMEOUT_MS; !getgrnam(name);)
        if (!wait_for_cache(deadline))
            break;
    const struct group *made = getgrnam(name);
    if (!made || (*id != ACCOUNT_ANY_ID && made->gr_gid != *id))
        return error_set(error, "the group %s is missing, or has another ID; remove or rename it", name);
    *id = made->gr_gid;
    return true;
}

// dsimport refuses a full name that another account has.
static char *full_name_of(const char *name) {
    return string_format("%s %s", ACCOUNT_COMMENT, name);
}

bool account_is_ours(const struct passwd *user) {
    AUTO_FREE char *full_name = full_name_of(user->pw_name);
    // Earlier releases wrote the comment alone.
    return strcmp(user->pw_gecos, full_name) == 0 || strcmp(user->pw_gecos, ACCOUNT_COMMENT) == 0;
}

static bool has_its_home(const Record *record) {
    const struct passwd *user = getpwnam(record->name);
    return user && strcmp(user->pw_dir, record->home) == 0;
}

static bool is_complete(const Record *record) {
    const struct passwd *user = getpwnam(record->name);
    return user && user->pw_uid == record->id && user->pw_gid == record->id && account_is_ours(user) &&
           strcmp(user->pw_dir, record->home) == 0 && strcmp(user->pw_shell, NO_SHELL) == 0;
}

static bool read_back(const Record *record, Error *error) {
    for (int64_t deadline = clock_now_ms() + CACHE_TIMEOUT_MS; !is_complete(record);)
        if (!wait_for_cache(deadline))
            return error_set(error, "its record does not read back as it was written; see: dscl . -read /Users/%s",
                             record->name);
    return true;
}

static void append_field(Buffer *text, const char *value, const char *ending) {
    for (const char *at = value; *at; at++) {
        if (strchr("\n\\:,", *at))
            buffer_append_text(text, "\\");
        buffer_append(text, at, 1);
    }
    buffer_append_text(text, ending);
}

static bool write_by_dsimport(const Record *record, Error *error) {
    AUTO_BUFFER Buffer text = {0};
    buffer_append_text(&text, IMPORT_HEADING);
    const char *const fields[] = {record->name,      record->number, record->number,
                                  record->full_name, record->home,   NO_SHELL};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        append_field(&text, fields[i], ":");
    append_field(&text, "1", "\n");
    if (!file_replace(AT_FDCWD, IMPORT_FILE, text.data, text.length, 0600, error))
        return false;
    // I ignores a record that clashes with another. M merges, which fills in the keys that half a record lacks.
    const char *mode = getpwnam(record->name) ? "M" : "I";
    bool has_run = run_tool(
        (const char *[]){"dsimport", IMPORT_FILE, "/Local/Default", mode, "--outputfile", IMPORT_REPORT, NULL}, error);
    unlink(IMPORT_FILE);
    unlink(IMPORT_REPORT);
    if (!has_run)
        return false;
    // It exits with 0 even when it has made nothing.
    return read_back(record, error);
}

static bool write_by_dscl(const Record *record, Error *error) {
    const char *const keys[][2] = {{"UniqueID", record->number},
                                   {"PrimaryGroupID", record->number},
                                   {"Password", "*"},
                                   {"RealName", record->full_name}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!dscl("-create", record->name, keys[i][0], keys[i][1], error))
            return false;
    // Some Macs kill dscl at this key. An account that shows in a list of users does no harm.
    if (!dscl("-create", record->name, "IsHidden", "1", error) && error->code != STATUS_SIGNAL_BASE + SIGKILL)
        return false;
    // This is the key that needs consent, so it is not written twice.
    if (!has_its_home(record) && !dscl("-create", record->name, "NFSHomeDirectory", record->home, error))
        return false;
    // The shell comes last. getpwnam does not show every key, but once it shows the shell, all of them have been set.
    if (!dscl("-create", record->name, "UserShell", NO_SHELL, error))
        return false;
    return read_back(record, error);
}

static bool write_account(const Record *record, Error *error) {
    const struct passwd *user = getpwnam(record->name);
    if (user && user->pw_uid != record->id)
        return error_set(error, "an account of that name exists with another ID; remove or rename it");
    user = getpwuid(record->id);
    if (user && strcmp(user->pw_name, record->name) != 0)
        return error_set(error, "uid %u belongs to %s", record->id, user->pw_name);
    Error first = {0};
    if (write_by_dsimport(record, &first))
        return true;
    if (write_by_dscl(record, error))
        return true;
    return error_wrap(error, "by dsimport: %s; by dscl", first.message);
}

// Every person's home is open to the group staff. A membership that stays is only worth a warning, because each
// process of the account descends from process_become. After its setgroups the kernel takes the list of groups as
// complete, and never asks the directory. Only a set-ID program or launchd could undo that, and Seatbelt denies both.
static void leave_staff(const char *name) {
    const struct passwd *user = getpwnam(name);
    if (!user || !account_in_group(user, "staff"))
        return;
    Error error = {0};
    if (!edit_group("-d", name, "staff", &error))
        fprintf(stderr, "sandvault: warning: %s stays in the group staff, which it can use under --no-sandbox: %s\n",
                name, error.message);
}

static bool make_account(const char *name, uid_t id, const char *home, Error *error) {
    if (!create_group(name, &id, error))
        return false;
    AUTO_FREE char *number = string_format("%u", id);
    AUTO_FREE char *full_name = full_name_of(name);
    Record record = {.name = name, .id = id, .number = number, .full_name = full_name, .home = home};
    if (!is_complete(&record) && !write_account(&record, error))
        return false;
    leave_staff(name);
    return true;
}

bool account_create(const char *name, uid_t id, const char *home, Error *error) {
    if (!make_account(name, id, home, error))
        return error_wrap(error, "cannot make the account %s", name);
    return true;
}

bool account_delete(const char *name, Error *error) {
    return dscl("-delete", name, NULL, NULL, error) || error->code == DSCL_NOT_FOUND;
}

bool account_retire(const char *name, Error *error) {
    // dscl would make a record to hold the key.
    if (!getpwnam(name))
        return true;
    if (!dscl("-create", name, "RealName", ACCOUNT_RETIRED_COMMENT, error))
        return error_wrap(error, "the account %s can be neither deleted nor retired", name);
    return true;
}

bool account_remove(const char *name, Error *error) {
    if (account_delete(name, error))
        return account_remove_group(name, error);
    // macOS can refuse this even to root. The account then stays, with its group, so that nobody is given its ID.
    return account_retire(name, error);
}

bool account_create_group(const char *group, Error *error) {
    return create_group(group, &(gid_t){ACCOUNT_ANY_ID}, error);
}

bool account_remove_group(const char *group, Error *error) {
    if (!getgrnam(group))
        return true;
    return run_tool((const char *[]){"dseditgroup", "-o", "delete", group, NULL}, error);
}

bool account_join_group(const char *user, const char *group, Error *error) {
    return edit_group("-a", user, group, error);
}

// This asks the membership service, since a group's own list leaves out its primary and nested members.
bool account_in_group(const struct passwd *user, const char *group) {
    const struct group *entry = getgrnam(group);
    if (!entry)
        return false;
    unsigned char group_uuid[UUID_SIZE], user_uuid[UUID_SIZE];
    if (mbr_gid_to_uuid(entry->gr_gid, group_uuid) != 0)
        return false;
    if (mbr_uid_to_uuid(user->pw_uid, user_uuid) != 0)
        return false;
    int is_member = 0;
    if (mbr_check_membership(user_uuid, group_uuid, &is_member) != 0)
        return false;
    return is_member != 0;
}
