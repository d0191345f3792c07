// A short name for a text, such as a path. Stored files are named so, and so the hash must never change.
#pragma once

// BLAKE2b of 16 bytes, in hexadecimal.
char *digest_text(const char *text);
