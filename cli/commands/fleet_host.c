// A host's side of a fleet: whom it trusts, what it has accepted, and how it is.
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "cli/admin/health.h"
#include "cli/admin/install.h"
#include "cli/client/audit_report.h"
#include "cli/commands/fleet.h"
#include "cli/fleet/envelope.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/source.h"

#define SIGNERS FLEET_FOLDER "/signers"
#define HOST_KEY FLEET_FOLDER "/host.pub"
#define RECEIPT FLEET_FOLDER "/accepted.json"
#define DRAFT FLEET_FOLDER "/policy.json"

enum { SMALL_FILE_BYTES = 1 << 16, RECEIPT_VERSION = 1 };

// The first word of each line. A missing file has none.
static bool read_keys(const char *path, StringList *keys, Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!file_read(AT_FDCWD, path, SMALL_FILE_BYTES, &text, error))
        return error->code == ENOENT;
    list_split(keys, buffer_text(&text), '\n');
    for (size_t i = 0; i < keys->count; i++)
        keys->items[i][strcspn(keys->items[i], " \t\r")] = '\0';
    return true;
}

// {} if nothing was ever accepted.
static json_t *read_receipt(Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!file_read(AT_FDCWD, RECEIPT, SMALL_FILE_BYTES, &text, error))
        return error->code == ENOENT ? json_object() : NULL;
    AUTO_JSON *receipt = json_loads(buffer_text(&text), 0, NULL);
    if (json_integer_at(receipt, "version") == RECEIPT_VERSION)
        return TAKE(receipt);
    error_set(error, "%s is damaged, or from a newer sandvault; look at it, then remove it", RECEIPT);
    return NULL;
}

static int lock_folder(const char *command, Error *error) {
    if (!install_require_root(command, error))
        return -1;
    mkdir(FLEET_FOLDER, 0755);
    AUTO_CLOSE int folder = open(FLEET_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    // Anyone could lock the folder itself, and so hold a ceiling off.
    AUTO_CLOSE int lock = folder < 0 ? -1 : openat(folder, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock >= 0 && flock(lock, LOCK_EX) == 0)
        return descriptor_take(&lock);
    error_errno(error, "cannot open %s (`sudo sandvault setup` comes first)", FLEET_FOLDER);
    return -1;
}

static bool give_to_supervisor(const char *path, Error *error) {
    const struct passwd *supervisor = getpwnam(SUPERVISOR_ACCOUNT);
    return (supervisor && chown(path, 0, supervisor->pw_gid) == 0 && chmod(path, 0640) == 0) ||
           error_errno(error, "cannot give %s to %s", path, SUPERVISOR_ACCOUNT);
}

static bool add_key(const char *path, const char *key, bool alone, bool *changed, Error *error) {
    AUTO_LIST StringList keys = {0};
    AUTO_BUFFER Buffer text = {0};
    if (!read_keys(path, &keys, error))
        return false;
    if (list_contains(&keys, key))
        return true;
    if (!alone && keys.count && !file_read(AT_FDCWD, path, SMALL_FILE_BYTES, &text, error))
        return false;
    text_append(&text, "%s%s\n", text.length && !text_ends_with(text.data, "\n") ? "\n" : "", key);
    return *changed = file_replace(AT_FDCWD, path, text.data, text.length, 0644, error);
}

static int join(const Arguments *arguments, Error *error) {
    unsigned char bytes[FLEET_KEY_BYTES];
    char signer[FLEET_KEY_SIZE], own[FLEET_KEY_SIZE];
    if (!fleet_key_parse(arguments_word(arguments, 0), bytes)) {
        error_set(error, "'%s' is not a key, as `sandvault fleet key` prints it", arguments_word(arguments, 0));
        return COMMAND_FAILED;
    }
    sodium_bin2hex(signer, sizeof signer, bytes, sizeof bytes);
    AUTO_CLOSE int lock = lock_folder("fleet join", error);
    bool changed = false;
    if (lock < 0 || (access(FLEET_HOST_SEED, F_OK) != 0 && !fleet_seed_create(FLEET_HOST_SEED, 0600, error)) ||
        !give_to_supervisor(FLEET_HOST_SEED, error) || !fleet_host_key(own, error) ||
        !add_key(HOST_KEY, own, true, &changed, error) || !add_key(SIGNERS, signer, false, &changed, error))
        return COMMAND_FAILED;
    if (changed)
        audit_report(AUDIT_SETUP, NULL, NULL, json_pack("{ss ss}", "action", "fleet join", "signer", signer));
    output_line(stdout, COLOUR_NONE, "This host %s trusts %s.", changed ? "now" : "already", signer);
    return 0;
}

static bool check_envelope(const Envelope *envelope, const char *digest, const json_t *receipt, Error *error) {
    char own[FLEET_KEY_SIZE];
    uint64_t last = (uint64_t)json_integer_at(receipt, "serial");
    if (!fleet_host_key(own, error))
        return false;
    if (strcmp(own, envelope->host) != 0)
        return error_set(error, "the bundle is for another host");
    // The same one again mends a ceiling that was edited here, or an accept that was cut short.
    return envelope->serial > last || strcmp(digest, json_text_at(receipt, "bundle")) == 0 ||
           error_set(error, "the bundle is older than the last that this host took; push the policy again");
}

// A ceiling that cannot be read stops every session, so it is read first as the service would read it.
static bool write_draft(const Envelope *envelope, Error *error) {
    AUTO_POLICY Policy ceiling = {0};
    if (file_replace(AT_FDCWD, DRAFT, envelope->policy.data, envelope->policy.length, 0644, error) &&
        ceiling_read(DRAFT, NULL, &ceiling, error))
        return true;
    unlink(DRAFT);
    return false;
}

static bool install_envelope(const Envelope *envelope, const char *digest, bool *changed, Error *error) {
    AUTO_MESSAGE Message secrets = {0}, old_secrets = {0};
    AUTO_BUFFER Buffer old_policy = {0};
    if ((envelope->has_secrets && !fleet_secrets_open(&envelope->secrets, &secrets, error)) ||
        !write_draft(envelope, error))
        return false;
    *changed = !file_read(AT_FDCWD, LAYOUT_CEILING, SOURCE_MAX_BYTES, &old_policy, error) ||
               !text_buffers_equal(&old_policy, &envelope->policy) ||
               (envelope->has_secrets &&
                (!fleet_secrets_read(&old_secrets, error) || !text_buffers_equal(&old_secrets.body, &secrets.body)));
    AUTO_FREE char *receipt =
        string_format("{\"version\": %d, \"serial\": %llu, \"bundle\": \"%s\", \"policy\": \"%s\"}\n", RECEIPT_VERSION,
                      (unsigned long long)envelope->serial, digest,
                      envelope_digest(&envelope->policy, (char[ENVELOPE_DIGEST_SIZE]){0}));
    // The receipt comes first: after a crash the host shows drift, and takes nothing older. The box alone reveals
    // nothing, so it need not be hidden.
    return file_replace(AT_FDCWD, RECEIPT, receipt, strlen(receipt), 0644, error) &&
           (rename(DRAFT, LAYOUT_CEILING) == 0 || error_errno(error, "cannot write %s", LAYOUT_CEILING)) &&
           (!envelope->has_secrets ||
            file_replace(AT_FDCWD, FLEET_SECRETS, envelope->secrets.data, envelope->secrets.length, 0644, error));
}

static int accept_envelope(const Arguments *arguments, Error *error) {
    AUTO_BUFFER Buffer bytes = {0};
    AUTO_LIST StringList signers = {0};
    AUTO_ENVELOPE Envelope envelope = {0};
    if (!install_require_root("fleet accept", error) ||
        (isatty(STDIN_FILENO) && !error_set(error, "the bundle comes on standard input: fleet accept <BUNDLE")) ||
        !file_read_descriptor(STDIN_FILENO, ENVELOPE_MAX_BYTES, &bytes, error))
        return COMMAND_FAILED;
    char digest[ENVELOPE_DIGEST_SIZE];
    envelope_digest(&bytes, digest);
    AUTO_CLOSE int lock = lock_folder("fleet accept", error);
    AUTO_JSON *receipt = lock >= 0 ? read_receipt(error) : NULL;
    bool changed = false;
    bool accepted = receipt && sodium_init() >= 0 && read_keys(SIGNERS, &signers, error) &&
                    envelope_open(buffer_text(&bytes), bytes.length, &signers, &envelope, error) &&
                    check_envelope(&envelope, digest, receipt, error) &&
                    install_envelope(&envelope, digest, &changed, error);
    AUTO_JSON *fields = json_pack("{sb sI ss}", "changed", changed, "serial", (json_int_t)envelope.serial, "policy",
                                  envelope_digest(&envelope.policy, digest));
    json_t *event = accepted ? json_deep_copy(fields) : json_pack("{so}", "refused", json_from_text(error->message));
    json_object_set_new(event, "action", json_string("fleet accept"));
    audit_report(AUDIT_SETUP, NULL, NULL, event);
    if (accepted)
        output_json(fields);
    return accepted ? 0 : COMMAND_FAILED;
}

// Root can count everyone's: each has a file named by its ID, a dot and its caller.
static size_t count_sessions(const SessionList *own, bool *is_everyones) {
    AUTO_FOLDER DIR *folder = opendir(LAYOUT_SESSIONS);
    size_t count = 0;
    for (const char *name = NULL; (name = folder_next(folder));)
        count += strlen(name) > SESSION_ID_LENGTH && name[SESSION_ID_LENGTH] == '.';
    *is_everyones = folder != NULL;
    return folder ? count : own->count;
}

static int describe(const Arguments *arguments, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    AUTO(session_list_free) SessionList sessions = {0};
    AUTO_LIST StringList keys = {0};
    AUTO_BUFFER Buffer policy = {0};
    Error problem = {0};
    AUTO_JSON *receipt = read_receipt(&problem);
    bool healthy = read_keys(HOST_KEY, &keys, &problem) && receipt && health_check(&service, &sessions, &problem);
    bool has_policy = file_read(AT_FDCWD, LAYOUT_CEILING, SOURCE_MAX_BYTES, &policy, error), is_everyones = false;
    size_t count = count_sessions(&sessions, &is_everyones);
    struct utsname system;
    uname(&system);
    AUTO_JSON *fields =
        json_pack("{ss ss++ sb so* sI ss ss? sO? sI so?}", "version", SANDVAULT_VERSION, "platform", system.sysname,
                  " ", system.machine, "healthy", healthy, "problem", healthy ? NULL : json_from_text(problem.message),
                  "sessions", (json_int_t)count, "sessions_of", is_everyones ? "everyone" : "you", "policy",
                  has_policy ? envelope_digest(&policy, (char[ENVELOPE_DIGEST_SIZE]){0}) : NULL, "accepted",
                  json_object_get(receipt, "policy"), "serial", json_integer_at(receipt, "serial"), "key",
                  keys.count ? json_from_text(keys.items[0]) : NULL);
    output_json(fields);
    return 0;
}

const Command fleet_join = {
    .name = "join",
    .usage = "KEY",
    .summary = "on a host, as root: take ceilings that are signed with this key",
    .details = "`fleet provision` does this for you. To stop trusting a key, remove its line from " SIGNERS ".",
    .examples = "sudo sandvault fleet join \"$(cat operator.pub)\"",
    .minimum_words = 1,
    .maximum_words = 1,
    .is_local = true,
    .run = join,
};

const Command fleet_accept = {
    .name = "accept",
    .usage = "<BUNDLE",
    .summary = "on a host, as root: check a signed bundle, and install its ceiling and secrets",
    .details = "`fleet push-policy` does this for you. One that is unsigned, altered, older or for another host is\n"
               "refused, and nothing changes.",
    .examples = "sudo sandvault fleet accept <build1.bundle",
    .is_local = true,
    .run = accept_envelope,
};

const Command fleet_describe = {
    .name = "describe",
    .usage = "",
    .summary = "on a host: print, as JSON, what `fleet status` shows of it",
    .examples = "sandvault fleet describe",
    .options = {json_options},
    .run = describe,
};
