#include "cli/snapshot/capture.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/snapshot/pending.h"
#include "cli/snapshot/retention.h"
#include "cli/snapshot/summary.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"

static Operation *reopen(const Capture *capture, History *history, Error *error) {
    if (!history_open(capture->project, history, error))
        return NULL;
    history->is_quiet = capture->is_quiet;
    Operation *record = history_find_number(history, capture->number);
    if (!record)
        error_set(error, "the session's snapshot is gone from %s", history->store.path);
    return record;
}

static bool take_first(Capture *capture, const CaptureRequest *request, Error *error) {
    AUTO_HISTORY History history = {.is_quiet = capture->is_quiet};
    Snapshot before;
    if (!history_open(capture->project, &history, error) ||
        !history_snapshot(&history, capture->folder, &before, &capture->report, error))
        return false;
    Operation *record =
        history_add(&history, request->view ? OPERATION_OVERLAY : OPERATION_SESSION, request->command, &before);
    snprintf(record->id, sizeof record->id, "%s", request->id);
    if (request->view) {
        capture->view_path = string_format("%s/views/%s", caller_state_folder(), request->id);
        record->view_path = string_copy(capture->view_path);
    }
    if ((capture->hold = history_hold(&history, record, error)) < 0 || !history_save(&history, error))
        return false;
    capture->number = record->number;
    return true;
}

// A clone can take long, so the history is closed meanwhile.
static bool make_view(const Capture *capture, ViewKind kind, Error *error) {
    if (!(kind == VIEW_CLONE ? pending_make_clone : pending_make_layers)(capture->view_path, capture->folder, error))
        return false;
    AUTO_HISTORY History history = {0};
    Operation *record = reopen(capture, &history, error);
    return record && pending_start(&history, record, kind, error);
}

bool capture_begin(Capture *capture, const CaptureRequest *request, Error *error) {
    *capture = (Capture){.project = string_copy(request->project),
                         .folder = tree_open(AT_FDCWD, request->project),
                         .hold = -1,
                         .is_quiet = request->is_quiet};
    if (capture->folder < 0)
        return error_errno(error, "cannot open %s", request->project);
    return take_first(capture, request, error) && (!request->view || make_view(capture, request->view, error));
}

void capture_warn(const Capture *capture) {
    if (capture->view_path)
        return;
    summary_print_omitted(&capture->report);
    if (capture->report.hard_links && !capture->is_quiet)
        output_notice("%zu %s, so a write also reaches the file's other names; --overlay prevents that",
                      capture->report.hard_links,
                      capture->report.hard_links == 1 ? "file here is a hard link" : "files here are hard links");
}

static bool take_second(const Capture *capture, History *history, Operation *record, Error *error) {
    if (record->view)
        return pending_collect(history, record, error);
    record->state = STATE_ENDED;
    // The session may have shut its own owner out of the top folder.
    struct stat status;
    if (fstat(capture->folder, &status) == 0 && (status.st_mode & (S_IRUSR | S_IXUSR)) != (S_IRUSR | S_IXUSR))
        fchmod(capture->folder, (status.st_mode & 07777) | S_IRWXU);
    return history_snapshot(history, capture->folder, &record->after, NULL, error) && history_save(history, error);
}

static bool summarise(History *history, const Operation *record, bool is_quiet, Error *error) {
    AUTO_REVIEW Review review = {0};
    if (!review_make(&history->store, &record->before, &record->after, NULL, false, &review, error))
        return false;
    summary_audit(&review, record, history->project);
    bool printed = is_quiet || summary_print_changes(&review, record, error);
    summary_print_concerns(&review);
    // Whoever typed --overlay in a script knows where the changes are. With --host it may be a surprise.
    if (!is_quiet || (record->state == STATE_PENDING && (record->kind == OPERATION_REMOTE || isatty(STDERR_FILENO))))
        summary_print_next(&review, record);
    return printed;
}

void capture_conclude(History *history, const Operation *record, bool is_quiet) {
    Error error;
    if (!summarise(history, record, is_quiet, &error))
        output_notice("cannot sum up the session's changes: %s", error.message);
    if (!retention_prune(history, false, &error))
        output_notice("cannot prune old snapshots: %s", error.message);
}

void capture_end(Capture *capture) {
    if (!capture->number)
        return;
    AUTO_HISTORY History history = {0};
    Error error;
    Operation *record = reopen(capture, &history, &error);
    capture->number = 0;
    if (!record || !take_second(capture, &history, record, &error)) {
        output_notice("cannot record what the session changed: %s. Once that is mended, run: sandvault diff",
                      error.message);
        return;
    }
    capture_conclude(&history, record, capture->is_quiet);
}

void capture_free(Capture *capture) {
    if (!capture->project)
        return;
    AUTO_HISTORY History history = {0};
    Error error;
    Operation *record = capture->number ? reopen(capture, &history, &error) : NULL;
    if (record && history_remove(&history, record, &error))
        history_save(&history, &error);
    descriptor_close(&capture->folder);
    descriptor_close(&capture->hold);
    walk_report_free(&capture->report);
    free(capture->project);
    free(capture->view_path);
    *capture = (Capture){0};
}
