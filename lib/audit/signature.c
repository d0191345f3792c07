#include "lib/audit/signature.h"

#include <inttypes.h>
#include <string.h>

#include "lib/audit/fields.h"
#include "lib/base/file.h"

#define SIGNATURE_OPENING ",\"signature\":\""

enum { SIGNATURE_DIGITS = crypto_sign_BYTES * 2 };

void audit_signer_from_seed(AuditSigner *signer, const unsigned char seed[crypto_sign_SEEDBYTES]) {
    unsigned char key[crypto_sign_PUBLICKEYBYTES];
    crypto_sign_seed_keypair(key, signer->secret, seed);
    sodium_bin2hex(signer->key, sizeof signer->key, key, sizeof key);
}

// `members` is an object's text without its closing brace.
static char *close_with_signature(const char *members, const AuditSigner *signer, const char *statement) {
    unsigned char signature[crypto_sign_BYTES];
    char digits[SIGNATURE_DIGITS + 1];
    crypto_sign_detached(signature, NULL, (const unsigned char *)statement, strlen(statement), signer->secret);
    sodium_bin2hex(digits, sizeof digits, signature, sizeof signature);
    return string_format("%s" SIGNATURE_OPENING "%s\"}", members, digits);
}

static bool decode(const char *digits, unsigned char *bytes, size_t size) {
    size_t length = 0;
    if (sodium_hex2bin(bytes, size, digits, size * 2, NULL, &length, NULL) != 0)
        return false;
    return length == size;
}

// Where the signature's member starts, if all of it is there.
static const char *find_signature(const char *line, size_t size) {
    const char *member = memmem(line, size, SIGNATURE_OPENING, strlen(SIGNATURE_OPENING));
    return member && (size_t)(line + size - member) > strlen(SIGNATURE_OPENING) + SIGNATURE_DIGITS ? member : NULL;
}

// `member` is from find_signature, and may be NULL.
static bool is_signed(const char *statement, const char *member, const char *key) {
    if (!member || strlen(key) != AUDIT_KEY_SIZE - 1)
        return false;
    unsigned char public_key[crypto_sign_PUBLICKEYBYTES];
    if (!decode(key, public_key, sizeof public_key))
        return false;
    unsigned char signature[crypto_sign_BYTES];
    if (!decode(member + strlen(SIGNATURE_OPENING), signature, sizeof signature))
        return false;
    return crypto_sign_verify_detached(signature, (const unsigned char *)statement, strlen(statement), public_key) == 0;
}

// The two kinds of statement start differently, so the signature of one can never pass for that of the other.
static char *checkpoint_statement(const AuditPoint *point) {
    return string_format("sandvault checkpoint %" PRIu64 ":%s", point->sequence, point->hash);
}

static char *head_statement(const char *members, size_t size) {
    return string_format("sandvault head %.*s", (int)size, members);
}

char *audit_checkpoint_sign(const AuditSigner *signer, const AuditPoint *point) {
    AUTO_FREE char *members = string_format("{\"previous\":\"%s\"", point->hash);
    AUTO_FREE char *statement = checkpoint_statement(point);
    return close_with_signature(members, signer, statement);
}

bool audit_checkpoint_is_genuine(const char *line, size_t size, const AuditPoint *point, const char *key) {
    AUTO_FREE char *statement = checkpoint_statement(point);
    return is_signed(statement, find_signature(line, size), key);
}

char *audit_head_sign(const AuditSigner *signer, const char *host, const AuditPoint *start, const AuditPoint *end) {
    char now[AUDIT_TIME_SIZE];
    audit_time_format(audit_time_now(), now);
    AUTO_FREE char *from = audit_point_format(start);
    AUTO_FREE char *to = audit_point_format(end);
    AUTO_JSON *head = json_pack("{si so ss ss ss ss}", "format", AUDIT_FORMAT, "host", json_from_text(host), "time",
                                now, "start", from, "end", to, "key", signer->key);
    AUTO_FREE char *members = audit_json_text(head);
    members[strlen(members) - 1] = '\0';
    AUTO_FREE char *statement = head_statement(members, strlen(members));
    return close_with_signature(members, signer, statement);
}

// Fills in all but `genuine`, and returns the key in full. NULL unless the object has exactly the members of a head.
static const char *unpack_head(json_t *object, AuditHead *head) {
    json_int_t format = 0;
    const char *host = "", *time = "", *start = "", *end = "", *key = "", *signature = "";
    if (json_unpack(object, "{sI ss ss ss ss ss ss !}", "format", &format, "host", &host, "time", &time, "start",
                    &start, "end", &end, "key", &key, "signature", &signature) != 0)
        return NULL;
    if (!audit_point_parse(start, &head->start, &(Error){0}))
        return NULL;
    if (!audit_point_parse(end, &head->end, &(Error){0}))
        return NULL;
    snprintf(head->host, sizeof head->host, "%s", host);
    snprintf(head->time, sizeof head->time, "%s", time);
    snprintf(head->key, sizeof head->key, "%s", key);
    return key;
}

static bool is_head_signed(const char *line, size_t size, const char *key) {
    const char *member = find_signature(line, size);
    if (!member)
        return false;
    // The signature covers only what precedes it, so nothing may follow but its quote and the closing brace.
    if (member + strlen(SIGNATURE_OPENING) + SIGNATURE_DIGITS + strlen("\"}") != line + size)
        return false;
    AUTO_FREE char *statement = head_statement(line, (size_t)(member - line));
    return is_signed(statement, member, key);
}

bool audit_head_parse(const char *line, size_t size, AuditHead *head, Error *error) {
    AUTO_JSON *object = NULL;
    if (size <= AUDIT_LONGEST_HEAD)
        object = json_loadb(line, size, JSON_REJECT_DUPLICATES, NULL);
    json_int_t format = json_integer_at(object, "format");
    if (format > AUDIT_FORMAT)
        return error_set(error, "it has format %lld, which needs a newer sandvault", (long long)format);
    *head = (AuditHead){0};
    const char *key = unpack_head(object, head);
    if (!key)
        return error_set(error, "it does not start with a signed head");
    head->genuine = is_head_signed(line, size, key);
    return true;
}

bool audit_head_read(int folder, Buffer *line, AuditHead *head, Error *error) {
    if (!file_read(folder, AUDIT_HEAD_FILE, AUDIT_LONGEST_HEAD, line, error))
        return false;
    if (!audit_head_parse(buffer_text(line), line->length, head, error))
        return error_wrap(error, AUDIT_HEAD_FILE);
    return true;
}
