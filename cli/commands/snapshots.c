// `sandvault snapshots`: listing a project's history, and setting how much of it is kept.
#include "cli/fs/aside.h"
#include "cli/policy/current.h"
#include "cli/snapshot/retention.h"
#include "cli/snapshot/select.h"
#include "cli/ui/output.h"
#include "lib/base/units.h"

enum { MAX_KEPT = 10000 };

static json_t *size_to_json(const Arguments *arguments, uint64_t bytes) {
    AUTO_FREE char *text = units_format_size(bytes);
    return arguments_has(arguments, "json") ? json_integer((json_int_t)bytes) : json_string(text);
}

static json_t *describe(const Arguments *arguments, History *history, const Operation *operation, uint64_t stored) {
    Entry top = {0};
    bool is_whole = snapshot_find(&history->store, &operation->before, ".", &top, &(Error){0});
    AUTO_FREE char *started = units_format_time(operation->started);
    return json_pack("{so ss ss ss so so so}", "id", json_from_text(operation->id), "kind",
                     operation_kind_name(operation), "state", operation_state_name(operation), "started", started,
                     "size", is_whole ? size_to_json(arguments, top.size) : json_null(), "stored",
                     size_to_json(arguments, stored), "command", json_from_text(operation->command));
}

// The index of the next part of an undo or apply that has the same ID, or 0.
static size_t find_next_part(const History *history, size_t index) {
    const Operation *part = history->operations[index];
    for (size_t i = index + 1; part->subject && i < history->count; i++)
        if (strcmp(history->operations[i]->id, part->id) == 0)
            return i;
    return 0;
}

static bool list_operations(const Arguments *arguments, History *history, json_t *rows, Error *error) {
    AUTO_FREE uint64_t *stored = memory_allocate(history->count + 1, sizeof *stored);
    if (history->count && !retention_measure(history, stored, error))
        return false;
    for (size_t i = 0; i < history->count; i++) {
        // The parts of a job have one row, at the newest.
        size_t next = find_next_part(history, i);
        if (next)
            stored[next] += stored[i];
        else
            json_array_insert_new(rows, 0, describe(arguments, history, history->operations[i], stored[i]));
    }
    return true;
}

static Visit note_omitted(void *rows, const char *path, size_t depth, const Entry *entries, Error *error) {
    Omission omission = entries->flags & ENTRY_REBUILDABLE ? OMITTED_REBUILDABLE : entries->omitted;
    if (omission)
        json_array_append_new(
            rows, json_pack("{so ss}", "path", json_from_text(path), "reason", omission_describe(omission)));
    return entry_is_folder(entries) && !omission ? VISIT_ENTER : VISIT_SKIP;
}

static bool read_settings(const Arguments *arguments, Retention *retention, Error *error) {
    if (!arguments_count(arguments, "keep", MAX_KEPT, &retention->keep, error))
        return false;
    if (!arguments_size(arguments, "max-size", &retention->max_bytes, error))
        return false;
    return arguments_size(arguments, "max-file", &retention->max_file_bytes, error);
}

static void print_settings(const History *history) {
    AUTO_FREE char *used = units_format_size(objects_size(&history->store));
    AUTO_FREE char *size = units_format_size(history->retention.max_bytes);
    AUTO_FREE char *file = units_format_size(history->retention.max_file_bytes);
    output_line(stdout, COLOUR_DIM, "%s stored. Keeping the last %llu within %s, without files over %s.", used,
                (unsigned long long)history->retention.keep, size, file);
    AUTO_LIST StringList places = {0};
    aside_list_places(history->project, &places);
    for (size_t i = 0; i < places.count; i++)
        output_line(stdout, COLOUR_DIM, "What was set aside stays in %s until you delete it.", places.items[i]);
}

static bool begin_history(const Arguments *arguments, History *history, Error *error) {
    AUTO(current_policy_free) CurrentPolicy current = {0};
    if (!current_policy_find(arguments, &current, error))
        return false;
    if (!current.project)
        return error_set(error, "this folder is in no project; name one with -C");
    return history_open(current.place.worktree ? current.place.worktree : current.project, history, error);
}

// A project with no history is no error, and leaves `history` empty.
static bool find_history(const Arguments *arguments, bool sets_limits, History *history, Error *error) {
    if (select_history(arguments, history, error))
        return true;
    if (error->code != ENOENT)
        return false;
    // Limits can be set before the first snapshot, which may need them to fit or to keep a large file.
    if (sets_limits)
        return begin_history(arguments, history, error);
    return true;
}

static int print_omitted(const Arguments *arguments, History *history, Error *error) {
    const Operation *operation = history_find(history, arguments_word(arguments, 0), error);
    if (!operation)
        return COMMAND_FAILED;
    AUTO_JSON *rows = json_array();
    if (!snapshot_visit(&history->store, &operation->before, 1, note_omitted, rows, error))
        return COMMAND_FAILED;
    output_rows(arguments, rows, (const char *const[]){"path", "reason", NULL}, "This snapshot leaves nothing out.");
    return 0;
}

static int run_snapshots(const Arguments *arguments, Error *error) {
    static const char *const keys[] = {"id", "kind", "state", "started", "size", "stored", "command", NULL};
    bool sets_limits = arguments_has(arguments, "keep") || arguments_has(arguments, "max-size") ||
                       arguments_has(arguments, "max-file");
    AUTO_HISTORY History history = {0};
    if (!find_history(arguments, sets_limits, &history, error))
        return COMMAND_FAILED;
    if (sets_limits) {
        if (!read_settings(arguments, &history.retention, error))
            return COMMAND_FAILED;
        if (!retention_prune(&history, true, error))
            return COMMAND_FAILED;
    }
    if (history.project)
        objects_release(&history.store);
    if (arguments->words.count)
        return print_omitted(arguments, &history, error);
    AUTO_JSON *rows = json_array();
    if (!list_operations(arguments, &history, rows, error))
        return COMMAND_FAILED;
    output_rows(arguments, rows, keys, "No snapshots of this project.");
    if (history.project && !arguments_has(arguments, "json"))
        print_settings(&history);
    return 0;
}

static const Option options[] = {
    {"keep", 0, "N", "from now on keep this many (at first 50)"},
    {"max-size", 0, "SIZE", "from now on drop the oldest beyond this size (at first 10G)"},
    {"max-file", 0, "SIZE", "from now on leave out files over this size (at first 256M)"},
    {0},
};

const Command command_snapshots = {
    .name = "snapshots",
    .usage = "[ID]",
    .summary = "list a project's snapshots, or what one leaves out",
    .details = "Newest first. SIZE is that of the files in a snapshot, and STORED what it adds to the newer ones.\n"
               "The limits hold for this project, and setting one prunes at once. Pruning spares running sessions,\n"
               "pending changes and the latest session that changed something.",
    .examples = "sandvault snapshots\nsandvault snapshots 3f9a\nsandvault snapshots --keep 10 --max-size 2G",
    .options = {options, json_options, select_options},
    .maximum_words = 1,
    .run = run_snapshots,
};
