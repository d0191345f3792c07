// Sending a group's files to the guest, without their credentials, and with the paths in them leading to the copies.
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "cli/carry/carry.h"
#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/redact/prose.h"
#include "cli/redact/values.h"
#include "cli/ui/output.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/encoding.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/wildcard.h"
#include "lib/proto/channel_protocol.h"
#include "lib/proto/guest_setup.h"
#include "lib/proto/plan.h"

// In the home: the files that settings name, such as a company's CAs.
#define NAMED_FILES GUEST_STATE "/named"

enum { HEAD_BYTES = 64 << 10, BINARY_TEST_BYTES = 8000, MIN_SECRET_LENGTH = 8, MAX_NAMED_BYTES = 4 << 20 };

typedef struct {
    const Carry *carry;
    const CarryGroup *group;
    const char *home; // the account's
    int channel;
    CarryReport *report;
    bool is_whole;
} Sender;

// The files that one file of settings names.
typedef struct {
    const Sender *sender;
    const CarriedFile *settings;
    StringList sources, paths;
} Named;

static void named_free(Named *named) {
    list_free(&named->sources);
    list_free(&named->paths);
}

static void replace_all(Buffer *text, const char *old, const char *new) {
    if (!memmem(buffer_text(text), text->length, old, strlen(old)))
        return;
    Buffer replaced = {0};
    const char *end = text->data + text->length;
    const char *at = text->data;
    for (const char *found; (found = memmem(at, (size_t)(end - at), old, strlen(old))); at = found + strlen(old)) {
        buffer_append(&replaced, at, (size_t)(found - at));
        buffer_append_text(&replaced, new);
    }
    buffer_append(&replaced, at, (size_t)(end - at));
    buffer_free(text);
    *text = replaced;
}

static void lead_paths_inside(const Sender *sender, Buffer *text) {
    const CarryGroup *group = sender->group;
    for (size_t i = 0; i < group->old_places.count; i++) {
        // A project may lie there too, and stays where it is.
        if (path_below(sender->carry->project, group->old_places.items[i]))
            continue;
        AUTO_FREE char *old = string_format("%s/", group->old_places.items[i]);
        AUTO_FREE char *new = string_format("%s/%s/", sender->home, group->new_places.items[i]);
        replace_all(text, old, new);
    }
}

// A short value, a plain word or a number may stand in a conversation for any other reason.
static bool is_distinctive(const char *secret) {
    size_t length = strlen(secret);
    bool is_only_a_word = !strpbrk(secret, "0123456789-_/+!@#$%") && length < 2 * MIN_SECRET_LENGTH;
    bool is_number = !secret[strspn(secret, "0123456789.-")];
    return length >= MIN_SECRET_LENGTH && !is_only_a_word && !is_number;
}

// Each as it would stand in a JSON text.
static void remove_secrets(const StringList *secrets, Buffer *text) {
    for (size_t i = 0; i < secrets->count; i++) {
        if (!is_distinctive(secrets->items[i]))
            continue;
        AUTO_JSON *secret = json_from_text(secrets->items[i]);
        AUTO_FREE char *quoted = json_dumps(secret, JSON_ENCODE_ANY);
        if (!quoted)
            continue;
        quoted[strlen(quoted) - 1] = '\0';
        replace_all(text, quoted + 1, PLACEHOLDER);
    }
}

// In a package's own files, a name such as "token" is as likely to be a dependency's or a message's.
static Cleaning choose_cleaning(const CarriedFile *file) {
    static const char *const data[] = {"*.json", "*.jsonc", "*.yml", "*.yaml", "*.toml", "*.ini", "*.cfg", "*.conf"};
    if (carry_format(file->rule->value) == CARRY_CONVERSATIONS)
        return CLEAN_DATA;
    if (strstr(file->path, "/node_modules/"))
        return CLEAN_PACKAGE;
    if (wildcard_any_matches(data, COUNT_OF(data), file->path, FNM_CASEFOLD))
        return CLEAN_DATA;
    return strstr(file->path, "/plugins/") ? CLEAN_PACKAGE : CLEAN_CODE;
}

static bool read_plain_file(const Sender *sender, const CarriedFile *file, Buffer *contents, Error *error) {
    AUTO_BUFFER Buffer bytes = {0};
    if (!agent_paths_read(file->source, CARRY_MAX_FILE_BYTES, &bytes, error))
        return false;
    if (encoding_is_wide(buffer_text(&bytes), bytes.length)) {
        AUTO_BUFFER Buffer wide = bytes;
        bytes = (Buffer){0};
        if (!encoding_decode(wide.data, wide.length, &bytes, error))
            return error_wrap(error, "%s", file->source);
    }
    if (memchr(buffer_text(&bytes), '\0', bytes.length < BINARY_TEST_BYTES ? bytes.length : BINARY_TEST_BYTES)) {
        *contents = bytes;
        bytes = (Buffer){0};
        return true;
    }
    text_clean(buffer_text(&bytes), bytes.length, choose_cleaning(file), contents);
    if (carry_format(file->rule->value) == CARRY_CONVERSATIONS)
        remove_secrets(sender->report->secrets, contents);
    else
        lead_paths_inside(sender, contents);
    return true;
}

// A file that an agent could have named there might be any secret of the caller's.
static char *bring_named_file(const char *value, void *context) {
    Named *named = context;
    AUTO_FREE char *bare =
        string_format("%.*s", (int)strcspn(value + (value[0] == '"'), "\""), value + (value[0] == '"'));
    if (!bare[0] || !strchr("~/", bare[0]) || share_is_system_path(bare) || path_below(bare, "/opt"))
        return string_copy(value);
    if (agent_could_write(named->settings->source, NULL))
        return NULL;
    list_adopt(&named->sources, caller_make_absolute(bare));
    list_adopt(&named->paths,
               string_format(NAMED_FILES "/%s/%zu-%s", named->settings->path, named->paths.count, path_name(bare)));
    const char *quote = value[0] == '"' ? "\"" : "";
    return string_format("%s%s/%s%s", quote, named->sender->home, named->paths.items[named->paths.count - 1], quote);
}

static bool read_settings(const Sender *sender, const CarriedFile *file, Named *named, Buffer *contents, Error *error) {
    AUTO_FIELD_FILTER FieldFilter filter = field_filter_new(file->rule->value);
    filter.bring_file = bring_named_file;
    filter.context = named;
    if (!carry_read_settings(sender->carry, file->rule->value, file->source, &filter, contents, error))
        return false;
    lead_paths_inside(sender, contents);
    for (size_t i = 0; i < filter.withheld.count; i++)
        list_add_unique(&sender->report->withheld, filter.withheld.items[i]);
    return true;
}

static bool read_link(const char *source, Buffer *target, Error *error) {
    ssize_t length = readlink(source, buffer_reserve(target, PATH_MAX), PATH_MAX);
    if (length < 0)
        return error_errno(error, "cannot read %s", source);
    buffer_commit(target, (size_t)length);
    return true;
}

static bool is_settings(const CarriedFile *file) {
    return file->rule && carry_format(file->rule->value) < CARRY_FILES;
}

static bool offer(const Sender *sender, const CarriedFile *file, bool *is_wanted, Error *error) {
    AUTO_MESSAGE Message message = {.type = CARRIED_OFFER};
    wire_put_text(&message, file->path);
    wire_put_text(&message, file->version);
    wire_put_number(&message, file->mode);
    wire_put_number(&message, (uint64_t)file->modified);
    wire_put_number(&message, file->rule && carry_format(file->rule->value) == CARRY_CONVERSATIONS);
    AUTO_MESSAGE Message reply = {0};
    if (!wire_call(sender->channel, &message, &reply, error))
        return false;
    *is_wanted = wire_get_number(&reply, 1);
    return true;
}

static bool send_contents(const Sender *sender, const Buffer *contents, Error *error) {
    for (size_t sent = 0;;) {
        size_t size = contents->length - sent < CARRIED_CHUNK_BYTES ? contents->length - sent : CARRIED_CHUNK_BYTES;
        AUTO_MESSAGE Message chunk = {.type = CARRIED_CHUNK};
        wire_put_bytes(&chunk, buffer_text(contents) + sent, size);
        if (!wire_send(sender->channel, &chunk, error))
            return false;
        if (size == 0)
            return true;
        sent += size;
    }
}

// The notice comes again at each start, until the file has been mended.
static void leave_out(Sender *sender, const Error *why) {
    output_notice("the sandbox lacks one of your files, so a tool may behave otherwise there: %s", why->message);
    sender->is_whole = false;
}

static bool send_plain_file(Sender *sender, const CarriedFile *file, Error *error) {
    bool is_wanted = false;
    if (!offer(sender, file, &is_wanted, error))
        return false;
    if (!is_wanted)
        return true;
    AUTO_BUFFER Buffer contents = {0};
    Error why;
    bool is_read =
        S_ISLNK(file->mode) ? read_link(file->source, &contents, &why) : read_plain_file(sender, file, &contents, &why);
    if (is_read)
        return send_contents(sender, &contents, error);
    leave_out(sender, &why);
    return wire_send(sender->channel, &(Message){.type = CARRIED_DROP}, error);
}

static bool send_named_files(Sender *sender, const Named *named, Error *error) {
    for (size_t i = 0; i < named->paths.count; i++) {
        struct stat status;
        if (stat(named->sources.items[i], &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > MAX_NAMED_BYTES)
            continue;
        AUTO_FREE char *version = string_format("%jx-%jx", (uintmax_t)status.st_size, (uintmax_t)status.st_mtime);
        CarriedFile file = *named->settings;
        file.source = named->sources.items[i];
        file.path = named->paths.items[i];
        file.version = version;
        if (!send_plain_file(sender, &file, error))
            return false;
    }
    return true;
}

// It is read even if the guest has it, since the files that it names must be offered too.
static bool send_settings(Sender *sender, const CarriedFile *file, Error *error) {
    AUTO(named_free) Named named = {.sender = sender, .settings = file};
    AUTO_BUFFER Buffer contents = {0};
    Error why;
    bool is_read = !file->source || read_settings(sender, file, &named, &contents, &why);
    if (!is_read) {
        leave_out(sender, &why);
        return true;
    }
    buffer_append_text(&contents, file->addition ? file->addition : "");
    if (contents.length == 0)
        return true;
    bool is_wanted = false;
    if (!offer(sender, file, &is_wanted, error))
        return false;
    if (is_wanted && !send_contents(sender, &contents, error))
        return false;
    return send_named_files(sender, &named, error);
}

// An agent may keep all its conversations together, each with its folder in a field near the start.
static bool is_of_another_project(const Carry *carry, const CarriedFile *file) {
    const char *field = file->rule ? json_text_at(file->rule->value, "project") : "";
    if (!field[0] || field[0] == '.')
        return false;
    AUTO_CLOSE int fd = agent_paths_open(file->source, O_RDONLY, &(Error){0});
    AUTO_BUFFER Buffer head = {0};
    ssize_t length = fd < 0 ? -1 : read(fd, buffer_reserve(&head, HEAD_BYTES), HEAD_BYTES);
    if (length < 0 || !carry->project[0])
        return true;
    buffer_commit(&head, (size_t)length);
    AUTO_FREE char *name = string_format("\"%s\":", field);
    const char *found = strstr(buffer_text(&head), name);
    AUTO_JSON *folder = found ? json_loads(found + strlen(name), JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    return !json_is_string(folder) || !path_below(json_string_value(folder), carry->project);
}

bool carry_send(const Carry *carry, const char *name, const char *home, int channel, CarryReport *report,
                Error *error) {
    const CarryGroup *group = carry->groups;
    while (group < carry->groups + carry->group_count && strcmp(group->name, name) != 0)
        group++;
    if (group == carry->groups + carry->group_count)
        return error_set(error, "the guest asks for settings that were not offered");
    Sender sender = {
        .carry = carry, .group = group, .home = home, .channel = channel, .report = report, .is_whole = true};
    for (const CarriedFile *file = group->files; file < group->files + group->count; file++) {
        if (is_of_another_project(carry, file))
            continue;
        bool is_sent = !file->source || is_settings(file) ? send_settings(&sender, file, error)
                                                          : send_plain_file(&sender, file, error);
        if (!is_sent)
            return false;
        if (file->rule)
            list_add_unique(&report->came, file->rule->text);
    }
    AUTO_MESSAGE Message end = {.type = CARRIED_END};
    wire_put_number(&end, sender.is_whole);
    return wire_send(channel, &end, error);
}
