// The files of files.redact. Each is hidden as files.hide would hide it, and then the guest's own copy is mounted on
// top. So whatever goes wrong here, the real file stays closed. On macOS it looks absent, and its values come as
// variables.
//
// One is left open if it holds nothing that the agent could not read anyway: what git holds, or what the agent wrote.
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "cli/fs/caller.h"
#include "cli/fs/digest.h"
#include "cli/fs/native.h"
#include "cli/secrets/value_text.h"
#include "cli/session/redacted_file.h"
#include "cli/session/steps.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/dotenv/dotenv.h"
#include "lib/proto/channel_protocol.h"

// In the project's state: a version of each redacted file that the agent has seen.
#define SEEN_FOLDER "seen"

enum { STAND_IN_PATIENCE_MS = 1000, MAX_TOTAL_BYTES = 1 << 20 };

char *session_stand_in_name(const Session *session, const char *path) {
    const char *project = session->place.project;
    const char *relative = project[0] ? path_below(path, project) : NULL;
    return relative ? path_join("project", relative) : string_format("elsewhere%s", path);
}

char *session_state_name(const Session *session) {
    if (session->is_inquiry || session->plan.ephemeral)
        return session->place.known ? project_state_name(session->place.known) : NULL;
    return project_state_name(&session->project);
}

static char *seen_name(const Session *session, const char *path) {
    AUTO_FREE char *name = session_stand_in_name(session, path);
    return digest_text(name);
}

static bool read_seen(const Session *session, const char *path, Buffer *text) {
    AUTO_FREE char *state = session_state_name(session);
    AUTO_FREE char *name = seen_name(session, path);
    AUTO_FREE char *file = state ? string_format("%s/%s/" SEEN_FOLDER "/%s", caller_state_folder(), state, name) : NULL;
    return file && file_read(AT_FDCWD, file, 2 * DOTENV_MAX_BYTES, text, &(Error){0});
}

// If this fails, the file is redacted next time, or git is asked again.
static void write_seen(const Session *session, const char *path, const Buffer *text) {
    AUTO_FREE char *state = session->is_inquiry ? NULL : session_state_name(session);
    AUTO_FREE char *relative = state ? path_join(state, SEEN_FOLDER) : NULL;
    AUTO_CLOSE int folder = relative ? caller_lock_state(relative, &(Error){0}) : -1;
    AUTO_FREE char *name = seen_name(session, path);
    if (folder >= 0)
        file_replace(folder, name, buffer_text(text), text->length, 0600, &(Error){0});
}

// Adds the versions that the agent has seen, and says whether `text` is one. Asking git takes a few milliseconds.
static bool is_seen(const Session *session, const char *path, const Buffer *text, bool may_ask_git, StringList *known) {
    AUTO_BUFFER Buffer seen = {0};
    if (read_seen(session, path, &seen) && text_buffers_equal(&seen, text))
        return true;
    list_add(known, buffer_text(&seen));
    if (!may_ask_git || !redacted_file_is_in_git(&session->plan, path, text, known))
        return false;
    write_seen(session, path, text);
    return true;
}

static void drop_waiting(Redactions *redactions, const char *path) {
    for (size_t i = redactions->waiting_count; i-- > 0;) {
        if (strcmp(redactions->waiting[i].path, path) != 0)
            continue;
        stand_in_free(&redactions->waiting[i]);
        redactions->waiting[i] = redactions->waiting[--redactions->waiting_count];
    }
}

// A secret's file may hold its value and nothing else.
static StandInKind redact(Session *session, const char *path, const Buffer *text, Redaction *redaction) {
    redaction->brokered = &session->secrets.placeholders;
    StandInKind kind = redacted_file_redact(&session->masks, path, text, redaction);
    const char *placeholder = session_placeholder_for_file(session, path);
    if (!placeholder || !value_is_whole_file(path, buffer_text(text)))
        return kind;
    buffer_free(&redaction->text);
    text_append(&redaction->text, "%s\n", placeholder);
    list_split(&redaction->secrets, buffer_text(text), '\n');
    return STAND_IN_FILE;
}

static void make_stand_in(Session *session, const char *path, const struct stat *status, const Buffer *text,
                          Redaction *redaction, bool needs_mount) {
    StandInKind kind = redact(session, path, text, redaction);
    session_note_known_texts(session, path, &redaction->known);
    Redactions *redactions = &session->redactions;
    list_extend(&redactions->secrets, &redaction->secrets);
    list_add_unique(&redactions->names, path_name(path));
    StandIn stand_in = {
        .kind = kind,
        .path = string_copy(path),
        .name = session_stand_in_name(session, path),
        .mode = status->st_mode & 0777,
        .needs_mount = needs_mount,
        .is_writable = plan_find_share(&session->plan, path)->access == SHARE_WRITE &&
                       !files_judge(&session->masks.rules, path, false).protected,
    };
    buffer_append(&stand_in.contents, redaction->text.data, redaction->text.length);
    drop_waiting(redactions, path);
    redactions->waiting = memory_resize(redactions->waiting, redactions->waiting_count + 1, sizeof stand_in);
    redactions->waiting[redactions->waiting_count++] = stand_in;
}

static void tell(Session *session, char *notice) {
    AUTO_FREE char *owned = notice;
    if (!session->is_inquiry)
        relay_notice(&session->relay, owned);
}

// `is_covered` says that a mask is on this very file already.
static RedactedVerdict judge_contents(Session *session, const char *path, bool is_covered) {
    bool is_running = session->masks.started;
    unsigned writers = is_running && !is_covered ? session_find_writers(session, path) : 0;
    if (writers == WRITTEN_INSIDE)
        return REDACTED_OPEN;
    RedactedVerdict closed = is_covered ? REDACTED_COVERED : REDACTED_COVER;
    struct stat status;
    AUTO_BUFFER Buffer text = {0};
    Error why = {0};
    if (!redacted_file_read(&session->plan, path, &status, &text, &why)) {
        if (why.code != ENOENT)
            tell(session, string_format("%s is hidden, with no stand-in: %s", path, why.message));
        return closed;
    }
    AUTO(redaction_free) Redaction redaction = {0};
    // What has just been written outside is open to the agent until it is masked, so that must not wait for git.
    bool may_ask_git = !is_covered && !(writers & WRITTEN_OUTSIDE);
    if (is_seen(session, path, &text, may_ask_git, &redaction.known) && !is_covered) {
        session_note_known_texts(session, path, &(StringList){&text.data, text.data ? 1 : 0});
        return REDACTED_OPEN;
    }
    if (native_can_mount() && redacted_file_has_filter(&session->plan, path)) {
        tell(session, string_format("%s is hidden, with no stand-in, since its filter in .gitattributes would let git "
                                    "commit one; --show gives it the real file",
                                    path));
        return closed;
    }
    make_stand_in(session, path, &status, &text, &redaction, !is_covered);
    return closed;
}

static RedactedVerdict judge(const char *path, const struct stat *status, bool is_new, void *context) {
    Session *session = context;
    json_t *files = session->redactions.files;
    const json_t *last = json_object_get(files, path);
    // An inode's number is used again, so without a time of birth it may be another file.
    json_int_t born = native_born(path, status);
    bool is_same_file =
        json_integer_at(last, "inode") == (json_int_t)status->st_ino && json_integer_at(last, "born") == born;
    bool is_unchanged = is_same_file && !is_new && json_integer_at(last, "changed") == native_changed(status);
    bool was_open = json_is_true_at(last, "is_open");
    if (is_unchanged)
        return was_open ? REDACTED_OPEN : session->masks.started ? REDACTED_COVERED : REDACTED_COVER;
    bool is_covered = session->masks.started && is_same_file && born != 0 && !was_open;
    RedactedVerdict verdict = judge_contents(session, path, is_covered);
    json_object_set_new_nocheck(files, path,
                                json_pack("{sI sI sI sb}", "inode", (json_int_t)status->st_ino, "born", born, "changed",
                                          (json_int_t)native_changed(status), "is_open", verdict == REDACTED_OPEN));
    if (verdict == REDACTED_OPEN && !session->masks.started)
        list_add_unique(&session->setup.unredacted, path);
    if (verdict == REDACTED_OPEN && session->masks.started)
        session_note_written_file(session, path);
    return verdict;
}

Redactor session_redactor(Session *session) {
    session->redactions.files = json_object();
    return (Redactor){judge, session};
}

static void forget_waiting(Redactions *redactions) {
    for (size_t i = 0; i < redactions->waiting_count; i++)
        stand_in_free(&redactions->waiting[i]);
    memory_release(&redactions->waiting);
    redactions->waiting_count = 0;
}

// The guest needs only each pattern's last name.
static void list_watched(Session *session) {
    const FileRules *rules = &session->masks.rules;
    for (const FileMatcher *matcher = rules->matchers; matcher < rules->matchers + rules->count; matcher++)
        if (matcher->redacts && !matcher->pattern.negated)
            list_add_unique(&session->setup.watched_names,
                            matcher->pattern.parts.items[matcher->pattern.parts.count - 1]);
    const StringList *folders = &session->masks.folders;
    for (size_t i = 0; i <= folders->count && !session->plan.view_kind && session->setup.watched_names.count; i++) {
        const char *folder = i < folders->count ? folders->items[i] : session->launch.directory;
        const Share *share = plan_find_share(&session->plan, folder);
        if (share && share->access == SHARE_WRITE && !strstr(folder, "/.git"))
            list_add_unique(&session->setup.watched_folders, folder);
    }
}

bool session_add_stand_ins(Session *session, Error *error) {
    Redactions *redactions = &session->redactions;
    if (!native_can_mount()) {
        session_set_redacted_variables(session);
        forget_waiting(redactions);
        return true;
    }
    size_t bytes = 0;
    for (StandIn *each = redactions->waiting; each < redactions->waiting + redactions->waiting_count; each++) {
        if (!list_contains(&session->plan.masks.paths[MASK_HIDE], each->path))
            continue;
        bytes += each->contents.length;
        if (bytes > MAX_TOTAL_BYTES) {
            tell(session, string_format("%s is hidden, with no stand-in: together they would be over 1M", each->path));
            continue;
        }
        guest_setup_add(&session->setup, *each);
        *each = (StandIn){0};
    }
    forget_waiting(redactions);
    list_watched(session);
    return true;
}

static bool any_needs_mount(const Redactions *redactions) {
    for (size_t i = 0; i < redactions->waiting_count; i++)
        if (redactions->waiting[i].needs_mount)
            return true;
    return false;
}

void session_send_stand_ins(Session *session) {
    Redactions *redactions = &session->redactions;
    // Git must have its filter for a stand-in before that appears.
    if (native_can_mount() && any_needs_mount(redactions))
        session_update_git(session);
    for (size_t i = 0; i < redactions->waiting_count && native_can_mount(); i++) {
        AUTO_MESSAGE Message request = {.type = CHANNEL_STAND_IN};
        AUTO_MESSAGE Message reply = {0};
        Error error;
        stand_in_put(&request, &redactions->waiting[i]);
        if (!session_ask_guest(session, &request, &reply, STAND_IN_PATIENCE_MS, &error) && reply.type == WIRE_FAILED)
            relay_notice(&session->relay, error.message);
    }
    forget_waiting(redactions);
}

// A file that the session alone has written is the agent's own work, and stays open to it until someone else changes
// it.
bool session_remember_agents_files(Session *session, Error *error) {
    const char *path = NULL;
    const json_t *writers = NULL;
    json_object_foreach(session->channel.writers, path, writers) {
        // Any other may have been the caller's, and readable only in this session.
        bool was_redacted = path_is_plain(path) && files_judge(&session->masks.rules, path, false).redacted;
        const json_t *judged = json_object_get(session->redactions.files, path);
        if (json_integer_value(writers) != WRITTEN_INSIDE || !was_redacted ||
            (judged && !json_is_true_at(judged, "is_open")))
            continue;
        struct stat status;
        AUTO_BUFFER Buffer text = {0};
        if (redacted_file_read(&session->plan, path, &status, &text, &(Error){0}) &&
            native_changed(&status) <= session->channel.writers_time)
            write_seen(session, path, &text);
    }
    return true;
}

void redactions_free(Redactions *redactions) {
    forget_waiting(redactions);
    json_decref(redactions->files);
    list_free(&redactions->secrets);
    list_free(&redactions->names);
}
