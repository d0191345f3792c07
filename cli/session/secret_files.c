// The secrets whose value is in a file. Such a file is redacted, and its stand-in holds the secret's placeholder.
//
// A value that the agent chose must never be brokered: the key could be that of an account of its own, and the secret's
// host would then be a way out. So a value is not used if the agent has seen it, or may have put it there.
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/fs/digest.h"
#include "cli/fs/native.h"
#include "cli/redact/values.h"
#include "cli/secrets/value_file.h"
#include "cli/session/redacted_file.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/policy/value.h"
#include "lib/proto/channel_protocol.h"
#include "lib/proto/gateway_protocol.h"

// In the caller's state: an empty file for each value that a session wrote, named by a digest.
#define WRITTEN_FOLDER "written-values"

// For each secret, while the session runs. It keeps an agent from filling the caller's disk with records.
enum { MAX_NOTED_VALUES = 1000 };

// A placeholder with the key's shape gets a mark near its end, where it spoils neither a prefix nor base64's padding.
enum { MARK_LENGTH = 8, MARK_DISTANCE = 12, MIN_SHAPED_LENGTH = 24 };

static bool is_in_project(const Session *session, const char *path) {
    const Place *place = &session->place;
    return (place->project[0] && path_below(path, place->project)) ||
           (place->worktree && path_below(path, place->worktree));
}

// A linked worktree seldom has a copy of a file that git ignores, and then the project's own is meant.
static char *locate(const Session *session, const Secret *secret) {
    const Place *place = &session->place;
    AUTO_FREE char *in_worktree = place->worktree ? value_file_locate(secret, place->worktree) : NULL;
    if (in_worktree && lstat(in_worktree, &(struct stat){0}) == 0)
        return TAKE(in_worktree);
    return value_file_locate(secret, place->project[0] ? place->project : NULL);
}

static char *name_written_value(const char *name, const char *value) {
    AUTO_FREE char *assignment = string_format("%s=%s", name, value);
    return digest_text(assignment);
}

static bool lack_value(Error *error) {
    error->code = ENOENT;
    return false;
}

static bool check_origin(const Session *session, const SecretFile *file, const char *value, Error *error) {
    Error why;
    // Only in its own project do we learn who has written a file.
    if (!is_in_project(session, file->path) && agent_could_write(file->path, &why))
        return error_set(error, "an agent could have written %s: %s; use a copy elsewhere", file->path, why.message);
    AUTO_FREE char *shape = value_placeholder(value);
    if (strcmp(shape, value) == 0) {
        error_set(error, "%s has only a placeholder for it, as a project's copy on another host does", file->path);
        return lack_value(error);
    }
    AUTO_FREE char *name = name_written_value(file->name, value);
    AUTO_FREE char *record = string_format("%s/" WRITTEN_FOLDER "/%s", caller_state_folder(), name);
    if (lstat(record, &(struct stat){0}) == 0) {
        error_set(error, "a session may have put that value in %s; if it is your own, remove %s", file->path, record);
        return lack_value(error);
    }
    return true;
}

static void read_value(const Session *session, SecretFile *file) {
    if (!file->path) {
        error_set(&file->failure, "its file is relative to the project, and this folder is in none");
        lack_value(&file->failure);
        return;
    }
    AUTO_FREE char *value = value_file_read(file->path, file->name, &file->failure);
    if (value && check_origin(session, file, value, &file->failure))
        file->value = TAKE(value);
}

// An app may check its key's shape. The mark tells this placeholder from those of other keys with the same shape. NULL
// if the shape will not do as a placeholder.
static char *make_shaped_placeholder(const char *name, const char *value) {
    AUTO_FREE char *shape = value_placeholder(value);
    size_t length = strlen(shape);
    if (length < MIN_SHAPED_LENGTH || !key_find(secret_keys, "placeholder")->check(shape, NULL, &(Error){0}))
        return NULL;
    AUTO_FREE char *mark = digest_text(name);
    memcpy(shape + length - MARK_DISTANCE, mark, MARK_LENGTH);
    return TAKE(shape);
}

static char *make_usual_placeholder(const Secret *secret) {
    return string_format(GATEWAY_PLACEHOLDER_FORMAT, "", secret->name);
}

// The one that the gateway would choose may hold the session's token, which is not known before the start.
static void choose_placeholder(Secret *secret, const char *value) {
    if (secret->placeholder.present)
        return;
    char *shaped = value && strlen(value) <= VALUE_MAX_BYTES ? make_shaped_placeholder(secret->name, value) : NULL;
    secret->placeholder = (Setting){
        .present = true,
        .text = shaped ? shaped : make_usual_placeholder(secret),
        .layer = secret->layer,
    };
}

// Whichever of them this session reads, a later one may read the other.
static void list_places(const Session *session, const Secret *secret, SecretFile *file) {
    const Place *place = &session->place;
    const char *folders[] = {place->project[0] ? place->project : NULL, place->worktree};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_FREE char *path = value_file_locate(secret, folders[i]);
        if (!path || list_contains(&file->places, path))
            continue;
        list_add(&file->places, path);
        char *value = value_file_read(path, file->name, &(Error){0});
        if (value)
            list_adopt(&file->first_values, value);
    }
}

static bool add_file(Session *session, Secret *secret, Error *error) {
    SecretState *state = &session->secrets;
    state->files = memory_resize(state->files, state->file_count + 1, sizeof *state->files);
    SecretFile *file = &state->files[state->file_count++];
    *file = (SecretFile){.name = string_copy(secret->name), .path = locate(session, secret)};
    read_value(session, file);
    choose_placeholder(secret, file->value);
    list_places(session, secret, file);
    const char *project = session->place.project[0] ? session->place.project : NULL;
    for (size_t i = 0; i < file->places.count; i++)
        if (!value_file_redact(&session->loaded.policy, secret, project, file->places.items[i], error))
            return false;
    return true;
}

// A preset names every key that its agent might use, and the project's own key of that name is another.
static void list_placeholder(Session *session, const Secret *secret) {
    if (!secret->file.present && !layer_is_explicit(secret->layer))
        return;
    AUTO_FREE char *usual = make_usual_placeholder(secret);
    variables_set(&session->secrets.placeholders, secret->name,
                  secret->placeholder.present ? secret->placeholder.text : usual);
}

// Even a session that will not use a value must be kept from reading it, and from choosing it for a later one.
bool session_read_secret_files(Session *session, Error *error) {
    const SecretList *secrets = &session->loaded.policy.secrets;
    for (size_t i = 0; i < secrets->count; i++) {
        Secret *secret = &secrets->items[i];
        if (secret->file.present && !add_file(session, secret, error))
            return false;
        list_placeholder(session, secret);
    }
    return true;
}

SecretFile *session_find_secret_file(const Session *session, const char *name) {
    for (size_t i = 0; i < session->secrets.file_count; i++)
        if (strcmp(session->secrets.files[i].name, name) == 0)
            return &session->secrets.files[i];
    return NULL;
}

static bool is_at(const SecretFile *file, const char *path) {
    return file->path && strcmp(file->path, path) == 0;
}

const char *session_placeholder_for_file(const Session *session, const char *path) {
    for (size_t i = 0; i < session->secrets.file_count; i++)
        if (is_at(&session->secrets.files[i], path))
            return variables_get(&session->secrets.placeholders, session->secrets.files[i].name);
    return NULL;
}

void session_note_known_texts(Session *session, const char *path, const StringList *known) {
    for (size_t i = 0; i < session->secrets.file_count; i++) {
        SecretFile *file = &session->secrets.files[i];
        if (!file->value || !is_at(file, path))
            continue;
        for (size_t text = 0; text < known->count; text++)
            if (strstr(known->items[text], file->value))
                file->is_known = true;
    }
}

static bool is_masked(const Session *session, const char *path) {
    return list_contains(&session->plan.masks.paths[MASK_HIDE], path);
}

static void warn_if_readable(const Session *session, const SecretFile *file) {
    struct stat status;
    if (plan_find_share(&session->plan, file->path)) {
        if (!files_judge(&session->masks.rules, file->path, false).hidden)
            output_notice("the session can read the real %s in %s, since that file is shown", file->name, file->path);
    } else if (session_sees_system_path(file->path) && stat(file->path, &status) == 0 && (status.st_mode & S_IROTH)) {
        output_notice("the session can read the real %s in %s, as any user can; close it with chmod o-r", file->name,
                      file->path);
    }
}

bool session_check_secret_files(Session *session, Error *error) {
    for (size_t i = 0; i < session->secrets.file_count; i++) {
        const SecretFile *file = &session->secrets.files[i];
        if (file->value && !file->is_known)
            warn_if_readable(session, file);
        if (!file->is_used || !file->is_known)
            continue;
        Error why;
        error_set(&why, "its value in %s is one that an agent wrote, or that git or an example file has", file->path);
        session_do_without_value(session, file->name, &why);
    }
    return true;
}

// On macOS a redacted file cannot be made either. The changes to a view reach the project only through `apply`.
static bool could_write(const Session *session, const char *path) {
    const Share *share = plan_find_share(&session->plan, path);
    if (!share || share->access != SHARE_WRITE || session->plan.view_kind || is_masked(session, path))
        return false;
    return native_can_mount() || !files_judge(&session->masks.rules, path, false).hidden;
}

// The value at `path`, if the session could have written it and it was not the person's at the start. Else NULL.
static char *read_new_value(const Session *session, const SecretFile *file, const char *path) {
    if (!could_write(session, path))
        return NULL;
    AUTO_FREE char *value = value_file_read(path, file->name, &(Error){0});
    if (!value || list_contains(&file->first_values, value))
        return NULL;
    return TAKE(value);
}

static bool record_value(const SecretFile *file, const char *value, Error *error) {
    AUTO_CLOSE int folder = caller_lock_state(WRITTEN_FOLDER, error);
    if (folder < 0)
        return false;
    AUTO_FREE char *name = name_written_value(file->name, value);
    // The name is the whole record. It needs no draft, which a kill could leave in its place.
    return file_write_text(folder, name, "", 0600, error);
}

// Without this the value would pass for the person's once they had edited another line, or if sandvault were killed.
void session_note_written_file(Session *session, const char *path) {
    for (size_t i = 0; i < session->secrets.file_count; i++) {
        SecretFile *file = &session->secrets.files[i];
        if (!list_contains(&file->places, path) || file->noted_count == MAX_NOTED_VALUES)
            continue;
        AUTO_FREE char *value = read_new_value(session, file, path);
        // The writers are asked for after the reading, so a value that the person has just saved is not blamed.
        if (!value || session_find_writers(session, path) != WRITTEN_INSIDE)
            continue;
        file->noted_count++;
        // A failure is reported at the end, when this is tried again.
        record_value(file, value, &(Error){0});
    }
}

static bool record_if_written(const Session *session, const SecretFile *file, const char *path, Error *error) {
    if (json_integer_at(session->channel.writers, path) & WRITTEN_OUTSIDE)
        return true;
    AUTO_FREE char *value = read_new_value(session, file, path);
    if (value && !record_value(file, value, error))
        return error_wrap(error, "cannot note that the session wrote %s", path);
    return true;
}

// An example counts, since the person may copy it, and a later session could then empty it.
static bool record_written_values(const Session *session, const SecretFile *file, Error *error) {
    AUTO_LIST StringList paths = {0};
    list_extend(&paths, &file->places);
    for (size_t i = 0; i < file->places.count; i++)
        redacted_file_list_examples(file->places.items[i], &paths);
    for (size_t i = 0; i < paths.count; i++)
        if (!record_if_written(session, file, paths.items[i], error))
            return false;
    return true;
}

// For a file that was missing or shown, and so had no mask on it.
bool session_record_written_values(Session *session, Error *error) {
    for (size_t i = 0; i < session->secrets.file_count; i++)
        if (!record_written_values(session, &session->secrets.files[i], error))
            return false;
    return true;
}

void secret_files_free(SecretState *secrets) {
    for (size_t i = 0; i < secrets->file_count; i++) {
        free(secrets->files[i].name);
        free(secrets->files[i].path);
        free(secrets->files[i].value);
        list_free(&secrets->files[i].places);
        list_free(&secrets->files[i].first_values);
    }
    free(secrets->files);
    list_free(&secrets->placeholders);
}
