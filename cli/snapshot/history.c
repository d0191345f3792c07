#include "cli/snapshot/history.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/native.h"
#include "cli/snapshot/pending.h"
#include "cli/snapshot/reserve.h"
#include "cli/snapshot/search_path.h"
#include "cli/snapshot/tight.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/lock.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { HISTORY_VERSION = 1, HISTORY_MAX_BYTES = 64 << 20, COMMAND_MAX_BYTES = 200, RANDOM_ID_BYTES = 4 };

static const Retention default_retention = {.keep = 50, .max_bytes = 10ULL << 30, .max_file_bytes = 256 << 20};
static const char *const kinds[] = {"session", "overlay", "remote", "undo", "apply", NULL};
static const char *const states[] = {"running", "interrupted", "ended", "pending", "applied", NULL};
static const char *const views[] = {"none", "overlayfs", "clone", NULL};

const char *operation_kind_name(const Operation *operation) {
    return kinds[operation->kind];
}

const char *operation_state_name(const Operation *operation) {
    return states[operation->state];
}

char *operation_label(const Operation *operation) {
    return string_format("%s-%llu", operation->id, (unsigned long long)operation->number);
}

bool operation_is_deferred(const Operation *operation) {
    return operation->kind == OPERATION_OVERLAY || operation->kind == OPERATION_REMOTE;
}

bool operation_is_away(const Operation *operation) {
    return operation->kind == OPERATION_REMOTE && operation->state == STATE_INTERRUPTED;
}

bool operation_is_needed(const Operation *operation) {
    return operation->state == STATE_RUNNING || operation->state == STATE_PENDING || operation->view ||
           operation_is_away(operation);
}

char *history_folder(const char *project) {
    Hash hash = hash_of(project, strlen(project));
    return string_format("%s/snapshots/%.32s", caller_state_folder(), hash_to_text(&hash, (char[HASH_TEXT_BYTES]){0}));
}

// A path may be any bytes, and a JSON string may not.
static json_t *path_to_json(const char *path) {
    size_t length = strlen(path);
    AUTO_FREE char *hex = memory_allocate(2 * length + 1, 1);
    return json_string(sodium_bin2hex(hex, 2 * length + 1, (const unsigned char *)path, length));
}

static char *path_from_json(const json_t *hex) {
    size_t length = json_string_length(hex);
    if (length == 0)
        return NULL;
    AUTO_FREE char *path = memory_allocate(length / 2 + 1, 1);
    if (sodium_hex2bin((unsigned char *)path, length / 2, json_string_value(hex), length, NULL, NULL, NULL) != 0)
        return NULL;
    if (path[0] != '/')
        return NULL;
    return TAKE(path);
}

static json_t *paths_to_json(const StringList *paths) {
    json_t *array = json_array();
    for (size_t i = 0; i < paths->count; i++)
        json_array_append_new(array, path_to_json(paths->items[i]));
    return array;
}

static void paths_from_json(const json_t *array, StringList *paths) {
    for (size_t i = 0; i < json_array_size(array); i++) {
        char *path = path_from_json(json_array_get(array, i));
        if (path)
            list_adopt(paths, path);
    }
}

static json_t *snapshot_to_json(const Snapshot *snapshot) {
    return json_string(hash_to_text(snapshot, (char[HASH_TEXT_BYTES]){0}));
}

static int find_word(const char *const *words, const char *word) {
    for (int i = 0; words[i]; i++)
        if (strcmp(words[i], word) == 0)
            return i;
    return -1;
}

static Operation *append_operation(History *history) {
    history->operations = memory_resize(history->operations, history->count + 1, sizeof *history->operations);
    Operation *operation = memory_allocate(1, sizeof *operation);
    history->operations[history->count++] = operation;
    return operation;
}

// An older sandvault neither writes these nor keeps them.
static void read_optional_fields(const json_t *object, Operation *operation) {
    operation->job = (uint64_t)json_integer_value(json_object_get(object, "job"));
    operation->is_by_paths = json_is_true(json_object_get(object, "by_paths"));
    const json_t *changed = json_object_get(object, "changed");
    if (json_is_boolean(changed))
        operation->effect = json_is_true(changed) ? EFFECT_SOME : EFFECT_NONE;
    const char *plan = json_string_value(json_object_get(object, "plan"));
    if (plan && !hash_from_text(plan, &operation->plan))
        operation->plan = (Snapshot){0};
}

// Takes `object` over, and returns it.
static json_t *with_optional_fields(json_t *object, const Operation *operation) {
    if (operation->subject)
        json_object_set_new(object, "job", json_integer((json_int_t)operation->job));
    if (operation->is_by_paths)
        json_object_set_new(object, "by_paths", json_true());
    if (operation->effect != EFFECT_UNKNOWN)
        json_object_set_new(object, "changed", json_boolean(operation->effect == EFFECT_SOME));
    if (!hash_is_empty(&operation->plan))
        json_object_set_new(object, "plan", snapshot_to_json(&operation->plan));
    return object;
}

static bool operation_from_json(json_t *object, Operation *operation) {
    const char *id = NULL, *kind = NULL, *state = NULL, *command = NULL, *before = NULL, *after = NULL, *view = NULL;
    json_int_t number = 0, started = 0, subject = 0;
    int refills = 0;
    if (json_unpack(object, "{sI ss ss ss sI ss ss ss sI sb ss}", "number", &number, "id", &id, "kind", &kind, "state",
                    &state, "started", &started, "command", &command, "before", &before, "after", &after, "subject",
                    &subject, "refills", &refills, "view", &view) != 0)
        return false;
    if (find_word(kinds, kind) < 0 || find_word(states, state) < 0 || find_word(views, view) < 0)
        return false;
    *operation = (Operation){.number = number,
                             .kind = find_word(kinds, kind),
                             .state = find_word(states, state),
                             .started = started,
                             .command = string_copy(command),
                             .subject = subject,
                             .refills = refills,
                             .view = find_word(views, view),
                             .view_path = path_from_json(json_object_get(object, "view_path"))};
    paths_from_json(json_object_get(object, "on_path"), &operation->on_path);
    snprintf(operation->id, sizeof operation->id, "%s", id);
    read_optional_fields(object, operation);
    if (!hash_from_text(before, &operation->before))
        return false;
    if (!hash_from_text(after, &operation->after))
        return false;
    return operation->view == VIEW_NONE || operation->view_path;
}

static json_t *operation_to_json(const Operation *operation) {
    return json_pack("{sI so ss ss sI so so so sI sb ss so so}", "number", (json_int_t)operation->number, "id",
                     json_from_text(operation->id), "kind", kinds[operation->kind], "state", states[operation->state],
                     "started", (json_int_t)operation->started, "command", json_from_text(operation->command), "before",
                     snapshot_to_json(&operation->before), "after", snapshot_to_json(&operation->after), "subject",
                     (json_int_t)operation->subject, "refills", operation->refills, "view", views[operation->view],
                     "view_path", path_to_json(operation->view_path ? operation->view_path : ""), "on_path",
                     paths_to_json(&operation->on_path));
}

static bool history_from_json(json_t *document, History *history) {
    json_t *operations = NULL, *project = NULL;
    json_int_t version = 0, last = 0, keep = 0, max_bytes = 0, max_file_bytes = 0;
    const char *latest = NULL;
    if (json_unpack(document, "{sI so sI ss sI sI sI so}", "version", &version, "project", &project, "last", &last,
                    "latest", &latest, "keep", &keep, "max_size", &max_bytes, "max_file", &max_file_bytes, "records",
                    &operations) != 0)
        return false;
    if (version != HISTORY_VERSION)
        return false;
    if (!hash_from_text(latest, &history->latest))
        return false;
    history->project = path_from_json(project);
    if (!history->project)
        return false;
    history->last_number = last;
    history->retention = (Retention){.keep = keep, .max_bytes = max_bytes, .max_file_bytes = max_file_bytes};
    for (size_t i = 0; i < json_array_size(operations); i++)
        if (!operation_from_json(json_array_get(operations, i), append_operation(history)))
            return false;
    return true;
}

// The file is replaced whole, so this needs no lock.
bool history_read(const char *folder, History *history, Error *error) {
    AUTO_FREE char *path = string_format("%s/history.json", folder);
    AUTO_BUFFER Buffer text = {0};
    history->retention = default_retention;
    if (!file_read(AT_FDCWD, path, HISTORY_MAX_BYTES, &text, error))
        return error->code == ENOENT;
    AUTO_JSON *document = json_loadb(buffer_text(&text), text.length, 0, NULL);
    if (!history_from_json(document, history))
        return error_set(error, "%s is damaged, or from a newer sandvault; to start afresh, move %s away", path,
                         folder);
    return true;
}

// A running session holds a lock on the file of this name. If nobody does, the session died without a word.
static char *lock_name(const Operation *operation) {
    return string_format("running-%llu", (unsigned long long)operation->number);
}

static bool is_held(const History *history, const Operation *operation) {
    AUTO_FREE char *name = lock_name(operation);
    return lock_is_held(history->store.folder, name);
}

int history_hold(History *history, Operation *operation, Error *error) {
    AUTO_FREE char *name = lock_name(operation);
    int fd = lock_open(history->store.folder, name, O_RDWR | O_CREAT, LOCK_EX | LOCK_NB, error);
    if (fd < 0) {
        errno = error->code;
        error_errno(error, "cannot write to %s", history->store.path);
        return -1;
    }
    operation->state = STATE_RUNNING;
    return fd;
}

// An older sandvault gave each run of an undo or apply an ID of its own, and noted neither its job nor its plan.
static void infer_job(History *history, size_t index) {
    Operation *part = history->operations[index];
    part->job = part->number;
    const Operation *subject = part->subject ? history_find_number(history, part->subject) : NULL;
    if (subject && part->state == STATE_INTERRUPTED)
        part->plan = part->kind == OPERATION_APPLY ? subject->after : subject->before;
    if (subject && subject->job)
        part->subject = subject->job;
    // It goes on from the last run on the same subject, unless that one was undone in between.
    for (size_t i = index; part->subject && i-- > 0;) {
        const Operation *earlier = history->operations[i];
        if (earlier->subject != part->subject)
            continue;
        bool was_undone = false;
        for (size_t between = i + 1; between < index; between++)
            was_undone |= history->operations[between]->subject == earlier->job;
        if (!was_undone || strcmp(earlier->id, part->id) == 0)
            part->job = earlier->job;
        return;
    }
}

bool history_open(const char *project, History *history, Error *error) {
    AUTO_FREE char *folder = history_folder(project);
    if (!objects_open(folder, &history->store, error))
        return false;
    if (!history_read(folder, history, error))
        return false;
    free(history->project);
    history->project = string_copy(project);
    for (size_t i = 0; i < history->count; i++)
        if (history->operations[i]->state == STATE_RUNNING && !is_held(history, history->operations[i]))
            history->operations[i]->state = STATE_INTERRUPTED;
    for (size_t i = 0; i < history->count; i++)
        if (!history->operations[i]->job)
            infer_job(history, i);
    return true;
}

static bool write_history(History *history, const char *text, Error *error) {
    // The objects first, so that the history on disk never names one that a crash has lost.
    if (!objects_commit(&history->store, error))
        return false;
    if (!file_replace(history->store.folder, "history.json", text, strlen(text), 0600, error))
        return error_wrap(error, "%s", history->store.path);
    if (!native_sync(history->store.folder))
        return error_errno(error, "cannot write to %s", history->store.path);
    return true;
}

bool history_save(History *history, Error *error) {
    json_t *operations = json_array();
    for (size_t i = 0; i < history->count; i++)
        json_array_append_new(operations,
                              with_optional_fields(operation_to_json(history->operations[i]), history->operations[i]));
    const Retention *retention = &history->retention;
    AUTO_JSON *document =
        json_pack("{si so sI so sI sI sI so}", "version", HISTORY_VERSION, "project", path_to_json(history->project),
                  "last", (json_int_t)history->last_number, "latest", snapshot_to_json(&history->latest), "keep",
                  (json_int_t)retention->keep, "max_size", (json_int_t)retention->max_bytes, "max_file",
                  (json_int_t)retention->max_file_bytes, "records", operations);
    AUTO_FREE char *text = json_dumps(document, JSON_INDENT(1));
    if (!text)
        return error_set(error, "out of memory");
    if (write_history(history, text, error))
        return true;
    if (!reserve_would_help(error) || !reserve_release())
        return false;
    return write_history(history, text, error);
}

static void operation_free(Operation *operation) {
    free(operation->command);
    list_free(&operation->on_path);
    free(operation->view_path);
    free(operation);
}

void history_close(History *history) {
    objects_close(&history->store);
    for (size_t i = 0; i < history->count; i++)
        operation_free(history->operations[i]);
    free(history->operations);
    free(history->project);
    *history = (History){0};
}

char *history_locate(const char *path) {
    AUTO_FREE char *project = string_copy(path);
    do {
        AUTO_FREE char *folder = history_folder(project);
        AUTO_FREE char *file = string_format("%s/history.json", folder);
        if (access(file, F_OK) == 0)
            return TAKE(project);
    } while (path_go_up(project));
    return NULL;
}

void history_list(StringList *projects) {
    AUTO_FREE char *all = string_format("%s/snapshots", caller_state_folder());
    AUTO_FOLDER DIR *folders = opendir(all);
    for (const char *name = NULL; (name = folder_next(folders));) {
        AUTO_FREE char *folder = string_format("%s/%s", all, name);
        AUTO_HISTORY History history = {0};
        if (!history_read(folder, &history, &(Error){0}))
            continue;
        if (history.project)
            list_add(projects, history.project);
    }
}

static bool check_one_match(size_t matches, const char *id, Error *error) {
    if (matches == 1)
        return true;
    return error_set(error, "%s snapshot has the ID '%s'; `sandvault snapshots` lists them",
                     matches ? "more than one" : "no", id);
}

char *history_locate_id(const char *id, const char *except, Error *error) {
    // A session in a linked worktree has one ID in two histories.
    AUTO_LIST StringList matches = {0};
    AUTO_LIST StringList projects = {0};
    const char *found = NULL;
    history_list(&projects);
    for (size_t i = 0; id[0] && i < projects.count; i++) {
        AUTO_FREE char *folder = history_folder(projects.items[i]);
        AUTO_HISTORY History history = {0};
        if (except && strcmp(except, projects.items[i]) == 0)
            continue;
        if (!history_read(folder, &history, &(Error){0}))
            continue;
        for (size_t at = 0; at < history.count; at++) {
            if (text_starts_with(history.operations[at]->id, id)) {
                list_add_unique(&matches, history.operations[at]->id);
                found = projects.items[i];
            }
        }
    }
    if (!check_one_match(matches.count, id, error))
        return NULL;
    return string_copy(found);
}

static WalkOptions walk_options(const History *history) {
    return (WalkOptions){
        .mode = WALK_PROJECT,
        .previous = history->latest,
        .max_file_bytes = history->retention.max_file_bytes,
        .is_quiet = history->is_quiet,
    };
}

static void note_snapshot(History *history, const Snapshot *snapshot) {
    history->latest = *snapshot;
    for (size_t i = 0; i < history->count; i++) {
        Operation *operation = history->operations[i];
        if (operation->state == STATE_INTERRUPTED && !operation_is_deferred(operation) &&
            hash_is_empty(&operation->after))
            operation->after = *snapshot;
    }
}

bool history_snapshot(History *history, int project, Snapshot *snapshot, WalkReport *report, Error *error) {
    WalkOptions options = walk_options(history);
    options.real_path = report ? history->project : NULL;
    if (!walk_folder(&history->store, project, &options, snapshot, report, error))
        return false;
    note_snapshot(history, snapshot);
    return true;
}

bool history_snapshot_anyhow(History *history, int project, Snapshot *snapshot, Error *error) {
    WalkOptions options = walk_options(history);
    Snapshot taken;
    if (!tight_walk(&history->store, project, &options, &taken, &history->lacked_room, error))
        return false;
    *snapshot = taken;
    note_snapshot(history, snapshot);
    return true;
}

Operation *history_add(History *history, OperationKind kind, const char *command, const Snapshot *before) {
    Operation *operation = append_operation(history);
    *operation = (Operation){.number = ++history->last_number,
                             .kind = kind,
                             .state = STATE_INTERRUPTED,
                             .started = time(NULL),
                             .command = string_format("%.*s", COMMAND_MAX_BYTES, command),
                             .before = *before};
    if (kind == OPERATION_SESSION || operation_is_deferred(operation))
        search_path_find(history->project, &operation->on_path);
    operation->job = operation->number;
    unsigned char random[RANDOM_ID_BYTES];
    randombytes_buf(random, sizeof random);
    sodium_bin2hex(operation->id, sizeof operation->id, random, sizeof random);
    return operation;
}

bool history_remove(History *history, Operation *operation, Error *error) {
    // The view is disowned before it is deleted. After a crash, half a view would otherwise read as a session that
    // deleted the other half.
    if (operation->view) {
        operation->view = VIEW_NONE;
        if (!history_save(history, error))
            return false;
    }
    pending_unlock_view(operation->view_path);
    if (operation->view_path && !tree_remove(AT_FDCWD, operation->view_path, error))
        return false;
    AUTO_FREE char *name = lock_name(operation);
    unlinkat(history->store.folder, name, 0);
    size_t kept = 0;
    for (size_t i = 0; i < history->count; i++)
        if (history->operations[i] != operation)
            history->operations[kept++] = history->operations[i];
    history->count = kept;
    operation_free(operation);
    return true;
}

Operation *history_find(const History *history, const char *id, Error *error) {
    Operation *found = NULL;
    size_t matches = 0;
    for (size_t i = 0; id[0] && i < history->count; i++) {
        if (strcmp(history->operations[i]->id, id) == 0)
            return history->operations[i];
        bool is_later_part = found && found->job == history->operations[i]->job;
        if (text_starts_with(history->operations[i]->id, id) && !is_later_part) {
            found = history->operations[i];
            matches++;
        }
    }
    if (!check_one_match(matches, id, error))
        return NULL;
    return found;
}

Operation *history_find_number(const History *history, uint64_t number) {
    for (size_t i = 0; i < history->count; i++)
        if (history->operations[i]->number == number)
            return history->operations[i];
    return NULL;
}

Operation *history_newest(const History *history, bool (*accepts)(const Operation *operation)) {
    for (size_t i = history->count; i-- > 0;)
        if (accepts(history->operations[i]))
            return history->operations[i];
    return NULL;
}
