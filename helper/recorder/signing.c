#include "helper/recorder/signing.h"

#include <fcntl.h>
#include <unistd.h>

#include "helper/recorder/reader.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/process.h"
#include "lib/proto/recorder_protocol.h"

enum { SIGNING_DELAY_MS = 1000, HOUSEKEEPING_MS = 60 * 1000 };

static Journal journal;
static bool is_open;
static bool is_scheduled; // the timer is set for SIGNING_DELAY_MS, not for HOUSEKEEPING_MS
static pid_t syncer;      // the child that is waiting for the disk, or 0
static uint64_t synced;   // the last record that such a child was started for

bool signing_read_settings(Error *error) {
    AuditSettings settings;
    if (!audit_settings_load(AUDIT_SETTINGS, &settings, error))
        return false;
    journal.settings = settings;
    reader_forward(&journal);
    return true;
}

static bool start_syncer(void) {
    pid_t child = fork();
    if (child < 0)
        return false;
    if (child == 0) {
        bool is_synced = journal_sync(&journal, &(Error){0});
        _exit(is_synced ? 0 : 1);
    }
    syncer = child;
    synced = journal.written.sequence;
    // The child has its own copy, and syncs it.
    descriptor_close(&journal.retired_fd);
    return true;
}

// False if it has to be tried again.
static bool sign_and_sync(void) {
    if (!journal_checkpoint(&journal, &(Error){0}))
        return false;
    // One at a time, since each stores the head.
    if (syncer)
        return false;
    if (synced == journal.written.sequence)
        return true;
    return start_syncer();
}

static void on_timer(void *context) {
    is_scheduled = false;
    loop_after(HOUSEKEEPING_MS, on_timer, NULL);
    // Pruning stores the head too, and deletes a file that a reader may be about to check.
    if (!syncer && !reader_is_verifying())
        journal_prune(&journal);
    signing_read_settings(&(Error){0});
    if (!sign_and_sync())
        signing_schedule();
}

void signing_schedule(void) {
    // Setting the timer again would move it, and a steady stream of records would then never be signed.
    if (!is_open || is_scheduled)
        return;
    loop_after(SIGNING_DELAY_MS, on_timer, NULL);
    is_scheduled = true;
}

void signing_reaped(pid_t child) {
    if (child == syncer)
        syncer = 0;
}

static int open_folder(const char *path, Error *error) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        error_errno(error, "cannot open %s, which `sudo sandvault setup` makes", path);
    return fd;
}

Journal *signing_journal(Error *error) {
    if (is_open)
        return &journal;
    AUTO_CLOSE int state = open_folder(AUDIT_STATE, error);
    if (state < 0)
        return NULL;
    AUTO_CLOSE int folder = open_folder(AUDIT_FOLDER, error);
    if (folder < 0)
        return NULL;
    AuditSettings settings;
    if (!audit_settings_load(AUDIT_SETTINGS, &settings, error))
        return NULL;
    is_open = journal_open(&journal, descriptor_take(&folder), descriptor_take(&state), &settings, error);
    if (!is_open) {
        journal_close(&journal);
        return NULL;
    }
    reader_forward(&journal);
    signing_schedule();
    return &journal;
}

void signing_finish(void) {
    if (!is_open)
        return;
    if (syncer)
        process_wait(syncer);
    journal_checkpoint(&journal, &(Error){0});
    journal_sync(&journal, &(Error){0});
    journal_close(&journal);
    is_open = false;
}
