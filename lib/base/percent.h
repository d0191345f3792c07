// Percent escapes, as in URLs. A plus is left alone. The root helper never links this.
#pragma once

enum { PERCENT_ESCAPE_BYTES = 3 }; // as in "%2F"

// The byte that the escape at the start of `text` stands for, or -1 if there is none.
int percent_escaped_byte(const char *text);
// Decodes each escape once. NULL for a broken escape, and for an escaped NUL.
char *percent_decode(const char *text);
// The same, as most clients do it: a broken escape stays as it is, and an escaped NUL ends the text.
char *percent_decode_leniently(const char *text);
// Escapes all but letters, digits, "-._~" and the characters in `spared`.
char *percent_encode(const char *text, const char *spared);
