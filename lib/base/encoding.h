// A file's bytes as text. The root helper and the guest never link this, since iconv loads further libraries.
#pragma once

#include "lib/base/list.h"

// Appends the bytes to `text` as UTF-8, without their byte-order mark. They are UTF-8 already, unless a mark says that
// they are UTF-16 or UTF-32. Nothing is guessed: text with a NUL in it is an error, which names the likely cause.
// Stray bytes that are not UTF-8 pass, since they are harmless in a comment. The parser refuses them where they count.
// After an error `text` still holds all that could be decoded, and its first NUL is where the fault lies.
bool encoding_decode(const char *bytes, size_t size, Buffer *text, Error *error);
// file_read, then encoding_decode. `limit` is of the file's bytes.
bool encoding_read_file(int folder, const char *path, size_t limit, Buffer *text, Error *error);
// Turns each CRLF, and each lone CR, into LF.
void encoding_unify_line_ends(Buffer *text);
// encoding_decode, then encoding_unify_line_ends.
bool encoding_decode_lines(const char *bytes, size_t size, Buffer *text, Error *error);
// Whether the bytes start with the mark of UTF-16 or UTF-32. The first four are enough.
bool encoding_is_wide(const char *bytes, size_t size);
// Adds the folders from which iconv loads its converters. A confined process that decodes must be let read them.
void encoding_list_converter_folders(StringList *folders);
