// RUNS AS ROOT, in `fleet accept`. Its input is an envelope, from anyone who may run the command.
//
// Until a trusted key is known to have signed it, only its heading, key and signature are read, each at a fixed place.
// After that root reads its fields, opens its sealed secrets, and parses its ceiling as JSON.
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/admin/fleet_files.h"
#include "cli/admin/fleet_host.h"
#include "cli/client/audit_report.h"
#include "cli/fleet/envelope.h"
#include "lib/base/descriptor.h"
#include "lib/base/draft.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/source.h"

#define CEILING_DRAFT FLEET_FOLDER "/policy.json"

static bool open_if_trusted(const Buffer *bytes, Envelope *envelope, Error *error) {
    if (sodium_init() < 0)
        return error_set(error, "cannot start libsodium");
    AUTO_LIST StringList signers = {0};
    if (!fleet_files_read_keys(FLEET_SIGNERS, &signers, error))
        return false;
    return envelope_open(buffer_text(bytes), bytes->length, &signers, envelope, error);
}

// A good signature is not enough: an envelope could be replayed from another host, or from before a stricter ceiling.
static bool check_not_replayed(const Envelope *envelope, const char *digest, const json_t *receipt, Error *error) {
    char host_key[FLEET_KEY_SIZE];
    if (!fleet_host_key(host_key, error))
        return false;
    if (strcmp(host_key, envelope->host) != 0)
        return error_set(error, "the bundle is for another host");
    bool is_newer = envelope->serial > (uint64_t)json_integer_at(receipt, "serial");
    // The last one may come again. That mends a ceiling that was edited here, or an accept that was cut short.
    bool is_the_last = strcmp(digest, json_text_at(receipt, "bundle")) == 0;
    if (!is_newer && !is_the_last)
        return error_set(error, "the bundle is older than the last that this host took; push the policy again");
    return true;
}

static bool write_ceiling_draft(const Buffer *policy, Draft *draft, Error *error) {
    if (!draft_create(draft, AT_FDCWD, CEILING_DRAFT, 0600))
        return error_errno(error, "cannot create %s", CEILING_DRAFT);
    if (!descriptor_write_all(draft->fd, policy->data, policy->length))
        return error_errno(error, "cannot write %s", CEILING_DRAFT);
    if (fchmod(draft->fd, 0644) != 0)
        return error_errno(error, "cannot change the mode of %s", CEILING_DRAFT);
    if (fsync(draft->fd) != 0)
        return error_errno(error, "cannot flush %s", CEILING_DRAFT);
    // A ceiling that cannot be read stops every session, so the draft is first read as the service will read it.
    AUTO_POLICY Policy ceiling = {0};
    return ceiling_read(CEILING_DRAFT, NULL, &ceiling, error);
}

// Whether the envelope differs from what the host has. What cannot be read counts as different.
static bool would_change(const Envelope *envelope, const Message *secrets) {
    Error ignored = {0};
    AUTO_BUFFER Buffer old_policy = {0};
    if (!file_read(AT_FDCWD, LAYOUT_CEILING, SOURCE_MAX_BYTES, &old_policy, &ignored))
        return true;
    if (!text_buffers_equal(&old_policy, &envelope->policy))
        return true;
    if (!envelope->has_secrets)
        return false;
    // They are compared opened, since the same secrets seal to different bytes each time.
    AUTO_MESSAGE Message old_secrets = {0};
    if (!fleet_secrets_read(&old_secrets, &ignored))
        return true;
    return !text_buffers_equal(&old_secrets.body, &secrets->body);
}

static bool install_envelope(const Envelope *envelope, const char *digest, bool *changed, Error *error) {
    // Both parts are checked before either is installed.
    AUTO_MESSAGE Message secrets = {0};
    if (envelope->has_secrets && !fleet_secrets_open(&envelope->secrets, &secrets, error))
        return false;
    AUTO_DRAFT Draft draft = {0};
    if (!write_ceiling_draft(&envelope->policy, &draft, error))
        return false;
    *changed = would_change(envelope, &secrets);

    // The receipt is written first. After a crash the host then shows drift, and still refuses anything older.
    char policy_digest[ENVELOPE_DIGEST_SIZE];
    envelope_digest(&envelope->policy, policy_digest);
    if (!fleet_files_write_receipt(envelope->serial, digest, policy_digest, error))
        return false;
    if (!draft_commit(&draft, LAYOUT_CEILING))
        return error_errno(error, "cannot write %s", LAYOUT_CEILING);
    if (!envelope->has_secrets)
        return true;
    // The secrets are stored still sealed, so anyone may read the file.
    return file_replace(AT_FDCWD, FLEET_SECRETS, envelope->secrets.data, envelope->secrets.length, 0644, error);
}

// Needs the lock. Returns what fleet_host_accept does.
static json_t *check_and_install(const Buffer *bytes, Error *error) {
    AUTO_JSON *receipt = fleet_files_read_receipt(error);
    if (!receipt)
        return NULL;
    AUTO_ENVELOPE Envelope envelope = {0};
    if (!open_if_trusted(bytes, &envelope, error))
        return NULL;
    char digest[ENVELOPE_DIGEST_SIZE];
    envelope_digest(bytes, digest);
    if (!check_not_replayed(&envelope, digest, receipt, error))
        return NULL;
    bool changed = false;
    if (!install_envelope(&envelope, digest, &changed, error))
        return NULL;
    char policy_digest[ENVELOPE_DIGEST_SIZE];
    envelope_digest(&envelope.policy, policy_digest);
    return json_pack("{sb sI ss}", "changed", changed, "serial", (json_int_t)envelope.serial, "policy", policy_digest);
}

json_t *fleet_host_accept(const Buffer *bytes, Error *error) {
    // Held until the outcome is reported, so that the audit log has the envelopes in the order that they took effect.
    AUTO_CLOSE int lock = fleet_files_lock(error);
    json_t *outcome = NULL;
    if (lock >= 0)
        outcome = check_and_install(bytes, error);
    json_t *fields = outcome ? json_deep_copy(outcome) : json_pack("{so}", "refused", json_from_text(error->message));
    json_object_set_new(fields, "action", json_string("fleet accept"));
    audit_report(AUDIT_SETUP, NULL, NULL, fields);
    return outcome;
}
