#include "lib/base/encoding.h"

#include <dlfcn.h>
#include <iconv.h>
#include <stdint.h>
#include <string.h>

#include "lib/base/file.h"
#include "lib/base/path.h"

typedef struct {
    const char *mark;
    size_t mark_size;
    const char *name; // as iconv knows it; NULL for UTF-8, which needs no conversion
} Encoding;

// UTF-32LE stands before UTF-16LE, whose mark is the start of its own. The last row matches any file.
static const Encoding encodings[] = {
    {"\xff\xfe\0\0", 4, "UTF-32LE"}, {"\0\0\xfe\xff", 4, "UTF-32BE"}, {"\xff\xfe", 2, "UTF-16LE"},
    {"\xfe\xff", 2, "UTF-16BE"},     {"\xef\xbb\xbf", 3, NULL},       {"", 0, NULL},
};

static const Encoding *find_by_mark(const char *bytes, size_t size) {
    const Encoding *encoding = encodings;
    while (size < encoding->mark_size || memcmp(bytes, encoding->mark, encoding->mark_size) != 0)
        encoding++;
    return encoding;
}

static bool convert(const Encoding *encoding, const char *bytes, size_t size, Buffer *text, Error *error) {
    iconv_t converter = iconv_open("UTF-8", encoding->name);
    if ((intptr_t)converter == -1)
        return error_set(error, "it is in %s, which this system cannot read; save it as UTF-8", encoding->name);
    // No character grows by more than half.
    size_t capacity = 2 * size;
    size_t room = capacity;
    char *input = (char *)bytes;
    char *output = buffer_reserve(text, capacity);
    bool is_damaged = false;
    while (size > 0 && iconv(converter, &input, &size, &output, &room) == (size_t)-1) {
        // A NUL takes the place of the bad code unit, which is as long as the mark. A scan for keys needs the rest.
        size_t unit = size < encoding->mark_size ? size : encoding->mark_size;
        input += unit;
        size -= unit;
        *output++ = '\0';
        room--;
        is_damaged = true;
    }
    iconv_close(converter);
    buffer_commit(text, capacity - room);
    if (is_damaged)
        return error_set(error, "it starts as %s, but is damaged or cut short; save it as UTF-8", encoding->name);
    return true;
}

bool encoding_decode(const char *bytes, size_t size, Buffer *text, Error *error) {
    const Encoding *encoding = find_by_mark(bytes, size);
    const char *contents = bytes + encoding->mark_size;
    size_t contents_size = size - encoding->mark_size;
    size_t start = text->length;
    if (!encoding->name)
        buffer_append(text, contents, contents_size);
    else if (!convert(encoding, contents, contents_size, text, error))
        return false;
    if (memchr(buffer_text(text) + start, '\0', text->length - start))
        return error_set(error, "it has a NUL byte, as UTF-16 with no byte-order mark does; save it as UTF-8 text");
    return true;
}

bool encoding_read_file(int folder, const char *path, size_t limit, Buffer *text, Error *error) {
    AUTO_BUFFER Buffer bytes = {0};
    if (!file_read(folder, path, limit, &bytes, error))
        return false;
    if (!encoding_decode(buffer_text(&bytes), bytes.length, text, error))
        return error_wrap(error, "%s", path);
    return true;
}

void encoding_unify_line_ends(Buffer *text) {
    if (text->length == 0)
        return;
    size_t kept = 0;
    for (size_t at = 0; at < text->length; at++) {
        char byte = text->data[at];
        if (byte == '\r' && text->data[at + 1] == '\n')
            continue;
        text->data[kept++] = byte == '\r' ? '\n' : byte;
    }
    text->data[kept] = '\0';
    text->length = kept;
}

bool encoding_decode_lines(const char *bytes, size_t size, Buffer *text, Error *error) {
    if (!encoding_decode(bytes, size, text, error))
        return false;
    encoding_unify_line_ends(text);
    return true;
}

bool encoding_is_wide(const char *bytes, size_t size) {
    return find_by_mark(bytes, size)->name != NULL;
}

// glibc keeps them in gconv/ beside itself. musl has them built in, and every Seatbelt profile lets /usr be read.
void encoding_list_converter_folders(StringList *folders) {
#ifdef __GLIBC__
    Dl_info library;
    if (!dladdr((void *)iconv_open, &library))
        return;
    int length = (int)(path_name(library.dli_fname) - library.dli_fname);
    list_adopt(folders, string_format("%.*sgconv", length, library.dli_fname));
    // Where /lib is not a link to /usr/lib, the C library is in the one and the converters are in the other.
    list_adopt(folders, string_format("/usr%.*sgconv", length, library.dli_fname));
#endif
}
