#include "helper/recorder/signing.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/recorder/reader.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/proto/recorder_protocol.h"

enum { SEAL_DELAY_MS = 1000, HOUSEKEEPING_MS = 60 * 1000 };

static Journal journal;
static bool is_open, is_due;
static pid_t syncer;
static uint64_t synced;

bool seal_read_settings(Error *error) {
    AuditSettings settings;
    if (!settings_load(AUDIT_SETTINGS, &settings, error))
        return false;
    journal.settings = settings;
    reader_forward(&journal);
    return true;
}

static void seal(void *context) {
    is_due = false;
    loop_after(HOUSEKEEPING_MS, seal, NULL);
    if (!syncer && !reader_is_verifying())
        journal_prune(&journal);
    seal_read_settings(&(Error){0});
    if (!journal_checkpoint(&journal, &(Error){0}) || syncer) {
        seal_soon();
        return;
    }
    if (synced == journal.written.sequence)
        return;
    pid_t child = fork();
    if (child == 0)
        _exit(!journal_sync(&journal, &(Error){0}));
    if (child < 0) {
        seal_soon();
        return;
    }
    syncer = child;
    synced = journal.written.sequence;
    descriptor_close(&journal.retired_fd);
}

void seal_soon(void) {
    if (!is_due && is_open)
        loop_after(SEAL_DELAY_MS, seal, NULL);
    is_due = is_open;
}

void seal_reaped(pid_t child) {
    if (child == syncer)
        syncer = 0;
}

static int open_folder(const char *path, Error *error) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        error_errno(error, "cannot open %s, which `sudo sandvault setup` makes", path);
    return fd;
}

Journal *seal_journal(Error *error) {
    if (is_open)
        return &journal;
    AuditSettings settings;
    AUTO_CLOSE int folder = open_folder(AUDIT_FOLDER, error);
    AUTO_CLOSE int state = open_folder(AUDIT_STATE, error);
    if (folder < 0 || state < 0 || !settings_load(AUDIT_SETTINGS, &settings, error))
        return NULL;
    is_open = journal_open(&journal, descriptor_take(&folder), descriptor_take(&state), &settings, error);
    if (!is_open) {
        journal_close(&journal);
        return NULL;
    }
    reader_forward(&journal);
    seal_soon();
    return &journal;
}

void seal_finish(void) {
    if (!is_open)
        return;
    while (syncer && waitpid(syncer, NULL, 0) < 0 && errno == EINTR)
        continue;
    journal_checkpoint(&journal, &(Error){0});
    journal_sync(&journal, &(Error){0});
    journal_close(&journal);
    is_open = false;
}
