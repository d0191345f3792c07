#include "cli/snapshot/capture.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/snapshot/pending.h"
#include "cli/snapshot/reserve.h"
#include "cli/snapshot/retention.h"
#include "cli/snapshot/summary.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"

static Operation *reopen(const Capture *capture, History *history, Error *error) {
    if (!history_open(capture->project, history, error))
        return NULL;
    history->is_quiet = capture->is_quiet;
    Operation *operation = history_find_number(history, capture->number);
    if (!operation)
        error_set(error, "the session's snapshot is gone from %s", history->store.path);
    return operation;
}

// Replacing the catalog takes room for a second one, and the listings of a large project are about as large.
static void keep_reserve(const History *history) {
    reserve_keep(3 * history->store.catalog.count * sizeof(Extent));
}

// Until it is finished, a database that it was replacing may be missing. This is said once, at the next session.
static void warn_of_unfinished(const History *history) {
    const Operation *last = history->count > 1 ? history->operations[history->count - 2] : NULL;
    if (last && last->subject && last->state == STATE_INTERRUPTED)
        output_notice("an %s was cut short; to finish it: sandvault %s", operation_kind_name(last), last->command);
}

static bool take_first(Capture *capture, const CaptureRequest *request, Error *error) {
    AUTO_HISTORY History history = {.is_quiet = capture->is_quiet};
    Snapshot before;
    if (!history_open(capture->project, &history, error))
        return false;
    if (!history_snapshot(&history, capture->folder, &before, &capture->report, error))
        return false;
    Operation *operation =
        history_add(&history, request->view ? OPERATION_OVERLAY : OPERATION_SESSION, request->command, &before);
    snprintf(operation->id, sizeof operation->id, "%s", request->id);
    if (request->view) {
        capture->view_path = string_format("%s/views/%s", caller_state_folder(), request->id);
        operation->view_path = string_copy(capture->view_path);
    }
    capture->hold = history_hold(&history, operation, error);
    if (capture->hold < 0)
        return false;
    if (!history_save(&history, error))
        return false;
    capture->number = operation->number;
    keep_reserve(&history);
    warn_of_unfinished(&history);
    return true;
}

// A clone can take long, so the history is closed meanwhile.
static bool make_view(const Capture *capture, ViewKind kind, Error *error) {
    if (kind == VIEW_CLONE) {
        if (!pending_make_clone(capture->view_path, capture->folder, error))
            return false;
    } else if (!pending_make_layers(capture->view_path, capture->folder, error)) {
        return false;
    }
    AUTO_HISTORY History history = {0};
    Operation *operation = reopen(capture, &history, error);
    if (!operation)
        return false;
    return pending_start(&history, operation, kind, error);
}

bool capture_begin(Capture *capture, const CaptureRequest *request, Error *error) {
    *capture = (Capture){.project = string_copy(request->project),
                         .folder = tree_open(AT_FDCWD, request->project),
                         .hold = -1,
                         .is_quiet = request->is_quiet};
    if (capture->folder < 0)
        return error_errno(error, "cannot open %s", request->project);
    if (!take_first(capture, request, error))
        return false;
    if (request->view == VIEW_NONE)
        return true;
    return make_view(capture, request->view, error);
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

static bool take_second(const Capture *capture, History *history, Operation *operation, Error *error) {
    if (operation->view)
        return pending_collect(history, operation, error);
    operation->state = STATE_ENDED;
    // The session may have shut its own owner out of the top folder.
    struct stat status;
    if (fstat(capture->folder, &status) == 0 && (status.st_mode & (S_IRUSR | S_IXUSR)) != (S_IRUSR | S_IXUSR))
        fchmod(capture->folder, (status.st_mode & 07777) | S_IRWXU);
    if (!history_snapshot_anyhow(history, capture->folder, &operation->after, error))
        return false;
    if (history->lacked_room)
        output_notice(
            "the disk is full, so the closing snapshot leaves out the largest new files; undo sets them aside");
    history_weigh(history);
    return history_save(history, error);
}

static bool summarise(History *history, const Operation *operation, bool is_quiet, Error *error) {
    bool needs_apply = operation->kind == OPERATION_OVERLAY || operation->kind == OPERATION_REMOTE;
    AUTO_REVIEW Review review = {.setting = {history->project, &operation->on_path, needs_apply},
                                 .is_overlay = operation->kind == OPERATION_OVERLAY};
    if (!review_make(&history->store, &operation->before, &operation->after, NULL, false, &review, error))
        return false;
    summary_audit(&review, operation, history->project);
    bool printed = true;
    if (!is_quiet)
        printed = summary_print_changes(&review, operation, error);
    summary_print_flagged(&review);
    // Whoever typed --overlay in a script knows where the changes are. With --host it may be a surprise.
    bool may_surprise = operation->kind == OPERATION_REMOTE || isatty(STDERR_FILENO);
    if (!is_quiet || (operation->state == STATE_PENDING && may_surprise))
        summary_print_next(&review, operation);
    return printed;
}

void capture_conclude(History *history, const Operation *operation, bool is_quiet) {
    Error pruning, error;
    history->in_use = operation->number;
    bool is_pruned = retention_prune(history, false, &pruning);
    keep_reserve(history);
    objects_release(&history->store);
    if (!summarise(history, operation, is_quiet, &error))
        output_notice("cannot sum up the session's changes: %s", error.message);
    if (!is_pruned)
        output_notice("cannot prune old snapshots: %s", pruning.message);
}

static bool end_session(Capture *capture, Error *error) {
    AUTO_HISTORY History history = {0};
    Operation *operation = reopen(capture, &history, error);
    // The session ran, so capture_free must keep its operation whatever fails from here on.
    capture->number = 0;
    if (!operation)
        return false;
    if (!take_second(capture, &history, operation, error))
        return false;
    capture_conclude(&history, operation, capture->is_quiet);
    return true;
}

void capture_end(Capture *capture) {
    if (!capture->number)
        return;
    Error error;
    if (!end_session(capture, &error))
        output_notice("cannot record what the session changed: %s. Once that is mended, run: sandvault diff",
                      error.message);
}

// If this fails, the operation stays as interrupted, and is pruned in time.
static void remove_unstarted(const Capture *capture) {
    AUTO_HISTORY History history = {0};
    Error ignored;
    Operation *operation = reopen(capture, &history, &ignored);
    if (!operation)
        return;
    if (history_remove(&history, operation, &ignored))
        history_save(&history, &ignored);
}

void capture_free(Capture *capture) {
    if (!capture->project)
        return;
    if (capture->number)
        remove_unstarted(capture);
    descriptor_close(&capture->folder);
    descriptor_close(&capture->hold);
    walk_report_free(&capture->report);
    free(capture->project);
    free(capture->view_path);
    *capture = (Capture){0};
}
