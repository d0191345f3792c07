// The path of a URL, and the rules that judge one.
#pragma once

#include <stdbool.h>

#define URL_PATH_REFUSAL "the path is malformed, or could be read as leaving its folder"

// The one spelling of a path: needless escapes decoded, and no empty, "." or ".." segment. It stops at a query.
// NULL for a path that some server would still read as climbing, such as /a/..%2fb or /a/..;/b.
char *url_path_normalise(const char *path);
// Whether some server would read a segment of the path as "..".
bool url_path_could_climb(const char *path);
// A path with every escape decoded, however many times it was escaped. A NUL becomes another control character.
char *url_path_decode(const char *path);
// In `pattern`, * matches any run of characters.
bool url_path_matches(const char *pattern, const char *path);
// `rule` is "METHOD /pattern" or "/pattern".
bool url_path_matches_rule(const char *rule, const char *method, const char *path);
