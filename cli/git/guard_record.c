// A record's first byte is its state, and is the only one that ever changes. The rest is fields of lib/proto/wire.h.
#include "cli/git/guard_record.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/writable_list.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/draft.h"
#include "lib/base/file.h"
#include "lib/base/lock.h"
#include "lib/base/path.h"
#include "lib/base/tree.h"

enum { RECORD_VERSION = 1, MAX_RECORD_BYTES = 1 << 30 };
enum { STATE_RUNNING = 'r', STATE_ENDING = 'e', STATE_TAKING_OVER = 't', STATE_DONE = 'd' };
enum { TAKE_OVER_WAIT_MS = 120000, TAKE_OVER_POLL_MS = 10 };

char *guard_inode_text(const struct stat *status) {
    return string_format("%llu:%llu", (unsigned long long)status->st_dev, (unsigned long long)status->st_ino);
}

// Beside the writable list, for the same reason: every command of the caller's must find them, whatever its HOME.
static const char *records_folder(void) {
    static char *path;
    if (path)
        return path;
    if (access(caller_account_home(), W_OK) == 0)
        path = path_join(writable_list_folder(), "sessions");
    else
        path = path_join(caller_state_folder(), "guard/sessions");
    return path;
}

// -1 if there is none, or if it is another user's, as it is for root under `sudo -E`.
static int open_records(void) {
    AUTO_CLOSE int folder = tree_open(AT_FDCWD, records_folder());
    struct stat status;
    if (folder < 0 || fstat(folder, &status) != 0 || status.st_uid != geteuid())
        return -1;
    return descriptor_take(&folder);
}

// A draft's name starts with a dot.
static void list_records(int folder, StringList *ids) {
    AUTO_LIST StringList names = {0};
    tree_list_names(folder, &names);
    for (size_t i = 0; i < names.count; i++)
        if (names.items[i][0] != '.')
            list_add(ids, names.items[i]);
}

void guard_record_list(StringList *ids) {
    AUTO_CLOSE int folder = open_records();
    if (folder >= 0)
        list_records(folder, ids);
}

// 0 if it cannot be read.
static char state_of(int folder, const char *id) {
    AUTO_CLOSE int fd = openat(folder, id, O_RDONLY | O_CLOEXEC);
    char state = 0;
    if (fd < 0 || read(fd, &state, 1) != 1)
        return 0;
    return state;
}

static void set_state(const GuardRecord *record, char state) {
    if (record->is_held)
        (void)!pwrite(record->fd, &state, 1, 0);
}

bool guard_start_open(GuardStart *start, Error *error) {
    if (!caller_make_folders(records_folder(), error))
        return false;
    // Only guard_record_finish keeps us waiting, for as long as it takes to delete a few files.
    start->folder = lock_open(AT_FDCWD, records_folder(), O_RDONLY | O_DIRECTORY, LOCK_SH, error);
    if (start->folder < 0)
        return false;
    AUTO_LIST StringList ids = {0};
    list_records(start->folder, &ids);
    for (size_t i = 0; i < ids.count; i++)
        if (state_of(start->folder, ids.items[i]) == STATE_DONE)
            list_add(&start->ended, ids.items[i]);
    return true;
}

void guard_start_close(GuardStart *start) {
    descriptor_close(&start->folder);
    list_free(&start->ended);
}

static bool roots_overlap(const StringList *first, const StringList *second) {
    for (size_t i = 0; i < first->count; i++)
        for (size_t j = 0; j < second->count; j++)
            if (path_overlaps(first->items[i], second->items[j]))
                return true;
    return false;
}

// Leaves the baseline in `stored`, since most readers have no need of it.
static bool read_heading(int fd, const char *id, Message *stored, GuardRecord *record) {
    if (!file_read_descriptor(fd, MAX_RECORD_BYTES, &stored->body, &(Error){0}) || stored->body.length == 0)
        return false;
    stored->position = 1;
    record->id = string_copy(id);
    wire_get_number(stored, RECORD_VERSION);
    record->project = string_copy(wire_get_text(stored));
    wire_get_list(stored, &record->roots);
    wire_get_list(stored, &record->watched);
    wire_get_list(stored, &record->read_only_hooks);
    record->began = (int64_t)wire_get_number(stored, INT64_MAX);
    return !stored->malformed;
}

static bool read_baseline(Message *stored, GuardRecord *record) {
    baseline_get(stored, &record->baseline);
    return wire_finish(stored, &(Error){0});
}

// False if it has gone, is damaged, or has nothing to do with `own`.
static bool read_overlapping(int folder, const char *id, const GuardRecord *own, Message *stored, GuardRecord *other) {
    AUTO_CLOSE int fd = openat(folder, id, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !read_heading(fd, id, stored, other))
        return false;
    return roots_overlap(&own->roots, &other->roots);
}

static bool read_other(int folder, const char *id, const GuardRecord *own, bool wants_baseline, GuardRecord *other) {
    AUTO_MESSAGE Message stored = {0};
    if (!read_overlapping(folder, id, own, &stored, other))
        return false;
    other->is_running = stored.body.data[0] == STATE_RUNNING && lock_is_held(folder, id);
    return wants_baseline ? read_baseline(&stored, other) : other->is_running;
}

void guard_records_read(const GuardRecord *own, const GuardStart *start, GuardRecords *others) {
    AUTO_CLOSE int folder = start ? tree_open(start->folder, ".") : open_records();
    AUTO_LIST StringList ids = {0};
    if (folder >= 0)
        list_records(folder, &ids);
    others->items = memory_allocate(ids.count + 1, sizeof *others->items);
    for (size_t i = 0; i < ids.count; i++) {
        if (strcmp(ids.items[i], own->id) == 0 || (start && list_contains(&start->ended, ids.items[i])))
            continue;
        GuardRecord *other = &others->items[others->count];
        if (read_other(folder, ids.items[i], own, start, other))
            others->count++;
        else
            guard_record_free(other);
    }
}

void guard_records_free(GuardRecords *records) {
    for (size_t i = 0; i < records->count; i++)
        guard_record_free(&records->items[i]);
    free(records->items);
    *records = (GuardRecords){0};
}

bool guard_record_store(GuardRecord *record, const GuardStart *start, Error *error) {
    AUTO_MESSAGE Message stored = {0};
    buffer_append(&stored.body, &(char){STATE_RUNNING}, 1);
    wire_put_number(&stored, RECORD_VERSION);
    wire_put_text(&stored, record->project);
    wire_put_list(&stored, &record->roots);
    wire_put_list(&stored, &record->watched);
    wire_put_list(&stored, &record->read_only_hooks);
    wire_put_number(&stored, (uint64_t)record->began);
    baseline_put(&stored, &record->baseline);
    AUTO_FREE char *draft_name = string_format(".%s", record->id);
    const char *where = records_folder();
    AUTO_DRAFT Draft draft = {0};
    if (!draft_create(&draft, start->folder, draft_name, 0600))
        return error_errno(error, "cannot write in %s", where);
    // The umask may have taken away some of the owner's bits.
    if (fchmod(draft.fd, 0600) != 0 || !descriptor_write_all(draft.fd, stored.body.data, stored.body.length))
        return error_errno(error, "cannot write in %s", where);
    // It is locked before it has its name, or another command could take it for abandoned.
    AUTO_CLOSE int fd = lock_open(start->folder, draft_name, O_RDWR, LOCK_EX, error);
    if (fd < 0)
        return error_wrap(error, "in %s", where);
    if (!draft_commit(&draft, record->id))
        return error_errno(error, "cannot write in %s", where);
    record->fd = descriptor_take(&fd);
    record->is_held = true;
    return true;
}

void guard_record_mark_ending(const GuardRecord *record) {
    set_state(record, STATE_ENDING);
}

// A session that ends sets its state and then looks for others, while one that starts stores its record and then looks.
// So of two that race, at least one sees the other.
void guard_record_begin_take_over(const GuardRecord *record, StringList *unchecked_roots) {
    set_state(record, STATE_TAKING_OVER);
    AUTO_CLOSE int folder = open_records();
    AUTO_LIST StringList ids = {0};
    list_records(folder, &ids);
    for (size_t i = 0; i < ids.count; i++) {
        char state = state_of(folder, ids.items[i]);
        if (state != STATE_RUNNING && state != STATE_ENDING)
            continue;
        AUTO_MESSAGE Message stored = {0};
        AUTO(guard_record_free) GuardRecord other = {0};
        if (read_overlapping(folder, ids.items[i], record, &stored, &other))
            list_extend(unchecked_roots, &other.roots);
    }
}

static bool is_taking_over(int folder, const char *id) {
    return state_of(folder, id) == STATE_TAKING_OVER && lock_is_held(folder, id);
}

bool guard_record_await_take_overs(const GuardRecord *record, Error *error) {
    AUTO_CLOSE int folder = open_records();
    AUTO_LIST StringList ids = {0};
    list_records(folder, &ids);
    int64_t deadline = clock_now_ms() + TAKE_OVER_WAIT_MS;
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_MESSAGE Message stored = {0};
        AUTO(guard_record_free) GuardRecord other = {0};
        if (!is_taking_over(folder, ids.items[i]) || !read_overlapping(folder, ids.items[i], record, &stored, &other))
            continue;
        while (is_taking_over(folder, other.id)) {
            if (clock_now_ms() > deadline)
                return error_set(error, "session %s is still ending; let it finish, and try again", other.id);
            clock_sleep_ms(TAKE_OVER_POLL_MS);
        }
    }
    return true;
}

void guard_record_finish(const GuardRecord *record) {
    set_state(record, STATE_DONE);
    // A session that is learning now may have seen this agent's work, and then needs this baseline. A later command
    // deletes what has to stay for that reason.
    AUTO_CLOSE int folder = open_records();
    if (folder < 0 || flock(folder, LOCK_EX | LOCK_NB) != 0)
        return;
    AUTO_LIST StringList ids = {0};
    list_records(folder, &ids);
    for (size_t i = 0; i < ids.count; i++)
        if (state_of(folder, ids.items[i]) == STATE_DONE)
            unlinkat(folder, ids.items[i], 0);
}

bool guard_record_take_abandoned(const char *id, GuardRecord *record, Error *error) {
    AUTO_CLOSE int folder = open_records();
    if (folder < 0 || lock_is_held(folder, id))
        return false;
    AUTO_CLOSE int fd = lock_open(folder, id, O_RDWR, LOCK_EX | LOCK_NB, &(Error){0});
    if (fd < 0)
        return false;
    AUTO_MESSAGE Message stored = {0};
    bool has_heading = read_heading(fd, id, &stored, record);
    if (has_heading && stored.body.data[0] == STATE_DONE)
        return false;
    if (!has_heading || !read_baseline(&stored, record)) {
        unlinkat(folder, id, 0);
        return error_set(error, "the guard's record of session %s is damaged, or from a later sandvault", id);
    }
    record->fd = descriptor_take(&fd);
    record->is_held = true;
    guard_record_mark_ending(record);
    return true;
}

void guard_record_free(GuardRecord *record) {
    if (record->is_held)
        close(record->fd);
    free(record->id);
    free(record->project);
    list_free(&record->roots);
    list_free(&record->watched);
    list_free(&record->read_only_hooks);
    baseline_free(&record->baseline);
    *record = (GuardRecord){0};
}
