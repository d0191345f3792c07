// The list of stashes. Git keeps it as the log of refs/stash, so this is the one log that is read and written afresh.
#include "cli/git/refs.h"
#include "cli/snapshot/strict_parts.h"
#include "lib/base/path.h"

enum { MAX_STASHES = 10000 };

json_t *strict_log_entry(const StrictRepository *repository, const char *id) {
    const Operation *session = repository->request->session;
    return json_pack("{ss ss ss sI ss ss+}", "id", id, "name", "sandvault", "email", "sandvault@localhost", "time",
                     (json_int_t)session->started, "zone", "+0000", "message", "sandvault apply ", session->id);
}

// Has git print the log in a reftable as it would write it in a file, but with the newest line first.
static bool print_table_log(StrictRepository *repository, const Entry *folder, const GitFormat *format, Buffer *log,
                            Error *error) {
    if (!strict_open_quarantine(repository, error))
        return false;
    AUTO_GIT_SCRATCH GitScratch scratch = {0};
    if (!git_scratch_make(format, &scratch, error))
        return false;
    AUTO_FREE char *objects = path_join(repository->quarantine.path, "objects");
    if (!git_scratch_borrow(&scratch, objects, error))
        return false;
    if (!git_copy_in_refs(repository->store, folder, &scratch, error))
        return false;
    GitCommand list = {.words = GIT_WORDS("log", "--walk-reflogs", "--ignore-missing",
                                          "--format=%H %H %gn <%ge> %ct +0000%x09%gs", STASH_REF, "--"),
                       .output = log};
    return git_scratch_run(&scratch, &list, error);
}

// Adds the entries to `stash`, oldest first. Like git, it passes over a line that is malformed.
static bool read_stash(StrictRepository *repository, const Entry *folder, const GitFormat *format, json_t *stash,
                       Error *error) {
    AUTO_BUFFER Buffer log = {0};
    bool is_read = format->is_reftable
                       ? print_table_log(repository, folder, format, &log, error)
                       : git_copy_read(repository->store, folder, "logs/" STASH_REF, GIT_REFS_MAX_BYTES, &log, error);
    if (!is_read)
        return false;
    AUTO_LIST StringList lines = {0};
    list_split(&lines, buffer_text(&log), '\n');
    if (lines.count > MAX_STASHES)
        return error_set(error, "it has more than %d stashes", MAX_STASHES);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[format->is_reftable ? lines.count - 1 - i : i];
        json_t *entry = git_log_parse_line(line, git_format_id_bytes(format));
        if (entry)
            json_array_append_new(stash, entry);
    }
    return true;
}

static const char *newest_id(const json_t *stash) {
    return json_text_at(json_array_get(stash, json_array_size(stash) - 1), "id");
}

// A stash that the session emptied is a deleted ref like any other.
bool strict_plan_stash(StrictRepository *repository, Error *error) {
    const char *old_tip = git_refs_get(repository->checkouts[0].old_refs, STASH_REF);
    const char *tip = git_refs_get(repository->checkouts[0].new_refs, STASH_REF);
    if (!git_ref_is_id(tip)) {
        if (tip && git_ref_differs(old_tip, tip))
            strict_leave(repository, STASH_REF, "not a ref that git wrote");
        return true;
    }
    AUTO_JSON *old_stash = json_array();
    if (old_tip && !read_stash(repository, &repository->folder.before, &repository->format, old_stash, error))
        return false;
    AUTO_JSON *stash = json_array();
    if (!read_stash(repository, &repository->folder.after, &repository->agent_format, stash, error))
        return false;
    // A log that is gone, or has become a link, does not drop the person's stashes.
    if (json_array_size(stash) == 0)
        json_array_extend(stash, old_stash);
    if (!git_ref_differs(old_tip, tip) && json_equal(old_stash, stash))
        return true;
    if (strcmp(newest_id(stash), tip) != 0)
        json_array_append_new(stash, strict_log_entry(repository, tip));
    for (size_t i = 0; i < json_array_size(stash); i++)
        strict_want(repository, json_text_at(json_array_get(stash, i), "id"));
    repository->stash = json_incref(stash);
    return true;
}

void strict_choose_stash(StrictRepository *repository) {
    AUTO_JSON *all = TAKE(repository->stash);
    AUTO_JSON *kept = json_array();
    bool has_missing = false;
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *entry = json_array_get(all, i);
        ObjectKind kind = strict_object_kind(repository, json_text_at(entry, "id"));
        if (kind == OBJECT_COMMIT)
            json_array_append(kept, entry);
        else
            has_missing |= kind != OBJECT_REFUSED;
    }
    if (has_missing)
        strict_leave(repository, STASH_REF, "a stash whose commit is missing");
    if (json_array_size(kept) == 0)
        return;
    git_refs_set(repository->checkouts[0].refs, STASH_REF, newest_id(kept));
    repository->stash = json_incref(kept);
}
