// Judging one value of a setting, and making what takes its place.
#pragma once

#include <stdbool.h>

#define PLACEHOLDER "placeholder"

// Whether it is of a kind that is known to hold no secret: a boolean, a mode, a port, a small count, or a place on this
// machine with no password.
bool value_is_harmless(const char *name, const char *value);
// Something of the same shape that holds nothing of it. It tells a value's kind and, for a key, its length.
char *value_placeholder(const char *value);
// Whether a setting of this name is likely to hold a secret.
bool value_name_is_secret(const char *name);
// Whether it has a word that looks random, as a key does.
bool value_has_token(const char *text);
// A setting that is meant to be kept, without each credential in it, and without the users and passwords of its URLs.
char *value_clean(const char *text);
