#include "cli/audit/asciicast.h"

#include <errno.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "cli/audit/describe.h"
#include "lib/audit/fields.h"
#include "lib/audit/redact.h"
#include "lib/base/descriptor.h"
#include "lib/base/text.h"

// A token may arrive in pieces, so output is held until its line is whole, or a private key until its end. Of a line
// that outgrows the limit, the last KEPT_BYTES are still held.
enum { MAX_HELD_BYTES = 16 << 10, MAX_HELD_PIECES = 1024, KEPT_BYTES = 512, MAX_CHARACTER_BYTES = 4 };

typedef struct {
    size_t end; // in `held`
    int64_t milliseconds;
} Piece;

struct Asciicast {
    int fd;
    int failure; // the errno of the first write that failed
    uint64_t written;
    int64_t latest; // the time of the last event; the format does not let it go back
    crypto_generichash_state *hash;
    Buffer held;
    Piece pieces[MAX_HELD_PIECES];
    size_t piece_count;
};

static void write_line(Asciicast *cast, const char *line) {
    if (!cast->failure) {
        if (!descriptor_write_all(cast->fd, line, strlen(line)))
            cast->failure = errno;
    }
    crypto_generichash_update(cast->hash, (const unsigned char *)line, strlen(line));
    cast->written += strlen(line);
}

static void write_event(Asciicast *cast, int64_t milliseconds, const char *code, const char *bytes, size_t size) {
    if (!size || cast->written > ASCIICAST_MAX_BYTES)
        return;
    cast->latest = milliseconds > cast->latest ? milliseconds : cast->latest;
    AUTO_JSON *value = json_from_bytes(bytes, size);
    AUTO_FREE char *text = audit_json_text(value);
    AUTO_FREE char *time = string_format("%" PRId64 ".%03d", cast->latest / 1000, (int)(cast->latest % 1000));
    AUTO_FREE char *line = string_format("[%s,\"%s\",%s]\n", time, code, text);
    write_line(cast, line);
    AUTO_FREE char *marker = string_format("[%s,\"m\",\"the recording reached its limit\"]\n", time);
    if (cast->written > ASCIICAST_MAX_BYTES)
        write_line(cast, marker);
}

Asciicast *asciicast_begin(int fd, unsigned columns, unsigned rows, const StringList *command) {
    Asciicast *cast = memory_allocate(1, sizeof *cast);
    cast->fd = fd;
    if (sodium_init() < 0)
        abort();
    // The state needs a stricter alignment than malloc gives.
    if (posix_memalign((void **)&cast->hash, _Alignof(crypto_generichash_state), sizeof *cast->hash) != 0)
        abort();
    crypto_generichash_init(cast->hash, NULL, 0, AUDIT_HASH_SIZE / 2);
    AUTO_JSON *titled = json_pack("{so}", "command", json_from_list(command));
    redact_json(titled);
    AUTO_FREE char *title = describe_field(titled, "command");
    AUTO_JSON *header = json_pack("{si si si sI so}", "version", 2, "width", columns, "height", rows, "timestamp",
                                  (json_int_t)(audit_time_now() / 1000), "command", json_from_text(title));
    AUTO_FREE char *text = audit_json_text(header);
    AUTO_FREE char *line = string_format("%s\n", text);
    write_line(cast, line);
    return cast;
}

static size_t character_start(const char *text, size_t at) {
    for (size_t back = 0; back < MAX_CHARACTER_BYTES && back <= at; back++)
        if ((text[at - back] & 0xc0) != 0x80)
            return at - back;
    return at;
}

// Writes the first `size` held bytes, each piece at its own time. A credential goes with the piece that it starts in.
static void release(Asciicast *cast, size_t size) {
    const char *text = buffer_text(&cast->held);
    Credential found = {0};
    CredentialSearch search = {.text = text, .size = size};
    bool has_credential = credentials_next(&search, &found);
    size_t done = 0, kept = 0;
    for (size_t i = 0; i < cast->piece_count; i++) {
        Piece piece = cast->pieces[i];
        size_t end = piece.end < size ? character_start(text, piece.end) : size;
        AUTO_BUFFER Buffer clean = {0};
        for (; has_credential && found.start < end; has_credential = credentials_next(&search, &found)) {
            buffer_append(&clean, text + done, found.start - done);
            redact_append_mark(&clean, &found);
            done = found.start + found.length;
        }
        if (end > done) {
            buffer_append(&clean, text + done, end - done);
            done = end;
        }
        write_event(cast, piece.milliseconds, "o", clean.data, clean.length);
        if (piece.end > size)
            cast->pieces[kept++] = (Piece){.end = piece.end - size, .milliseconds = piece.milliseconds};
    }
    cast->piece_count = kept;
    buffer_consume(&cast->held, size);
}

// How much can go without cutting through what may be a credential.
static size_t settled_size(const Asciicast *cast) {
    const char *text = buffer_text(&cast->held);
    size_t length = cast->held.length;
    size_t size = length;
    while (size > 0 && text[size - 1] != '\n')
        size--;
    if (length - size > MAX_HELD_BYTES)
        size = character_start(text, length - KEPT_BYTES);
    Credential found = {0};
    CredentialSearch search = {.text = text, .size = length};
    while (credentials_next(&search, &found)) {
        bool would_be_cut = found.start < size && found.start + found.length >= size;
        if (would_be_cut && length - found.start <= MAX_HELD_BYTES)
            return found.start;
    }
    return size;
}

void asciicast_output(Asciicast *cast, int64_t milliseconds, const char *bytes, size_t size) {
    if (!size || cast->written > ASCIICAST_MAX_BYTES)
        return;
    buffer_append(&cast->held, bytes, size);
    // A screen that is redrawn without newlines gives many small pieces; the older half then goes.
    if (cast->piece_count == MAX_HELD_PIECES)
        release(cast, character_start(cast->held.data, cast->pieces[MAX_HELD_PIECES / 2].end));
    cast->pieces[cast->piece_count++] = (Piece){.end = cast->held.length, .milliseconds = milliseconds};
    if (memchr(bytes, '\n', size) || cast->held.length > MAX_HELD_BYTES)
        release(cast, settled_size(cast));
}

void asciicast_resize(Asciicast *cast, int64_t milliseconds, unsigned columns, unsigned rows) {
    release(cast, cast->held.length);
    AUTO_FREE char *size = string_format("%ux%u", columns, rows);
    write_event(cast, milliseconds, "r", size, strlen(size));
}

bool asciicast_end(Asciicast *cast, char digest[AUDIT_HASH_SIZE], Error *error) {
    release(cast, cast->held.length);
    unsigned char hash[AUDIT_HASH_SIZE / 2];
    crypto_generichash_final(cast->hash, hash, sizeof hash);
    sodium_bin2hex(digest, AUDIT_HASH_SIZE, hash, sizeof hash);
    int failure = cast->failure;
    descriptor_close(&cast->fd);
    buffer_free(&cast->held);
    memory_release(&cast->hash);
    memory_release(&cast);
    if (!failure)
        return true;
    errno = failure;
    return error_errno(error, "cannot write the recording");
}
