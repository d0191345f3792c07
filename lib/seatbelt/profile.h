// Writes a profile for Seatbelt, the macOS sandbox. Every path and pattern is passed as a parameter, and never put in
// the profile's text, so no file's name can inject a rule.
#pragma once

#include "lib/base/list.h"

#define AUTO_SEATBELT AUTO(seatbelt_free)
// The one parameter that is given when the profile is applied, and not when it is written.
#define SEATBELT_USER_FOLDER "USER_FOLDER"
// A rule that names an operation outranks one that names its family, so file-read-metadata is spelt out.
#define SEATBELT_READING "file-read* file-read-metadata file-map-executable file-clone"
#define SEATBELT_WRITING "file-write* file-link"
#define SEATBELT_SOCKETS "network-bind network-inbound network-outbound"

// Start one as `AUTO_SEATBELT Seatbelt profile = {0}`.
typedef struct {
    Buffer text;
    StringList parameters;  // a key, its value, and so on
    StringList traversable; // folders that already have a rule that lets a path pass through them
    const char *tag;
} Seatbelt;

// Denies everything but what any program needs in order to load. `tag`, a word of ours, marks denials in the log.
void seatbelt_begin(Seatbelt *profile, const char *tag);
// Appends policies/seatbelt/NAME.sb, if there is one.
void seatbelt_include(Seatbelt *profile, const char *name);
// Lets a real path and all below it be read, or changed too, and the folders above it be passed through.
void seatbelt_allow_path(Seatbelt *profile, const char *path, bool writable);
void seatbelt_free(Seatbelt *profile);

// A filter is text that the caller owns, and NULL is the filter that matches nothing. A function that is given a filter
// takes it over.
// `kind` is literal, subpath or regex.
char *seatbelt_filter(Seatbelt *profile, const char *kind, const char *value);
char *seatbelt_either(char *first, char *second);
char *seatbelt_both(char *first, char *second);
char *seatbelt_except(char *filter, char *exception);
void seatbelt_allow(Seatbelt *profile, const char *operations, char *filter);
void seatbelt_deny(Seatbelt *profile, const char *operations, char *filter);
// Denies with EACCES, as a file's mode would. Seatbelt's own error is EPERM, which kills some programs, Bun among them.
void seatbelt_hide(Seatbelt *profile, const char *operations, char *filter);
// The same with ENOENT.
void seatbelt_make_absent(Seatbelt *profile, const char *operations, char *filter);
// Names a filter, so that many rules can use it. False if it matches nothing; else its text is "(NAME)".
bool seatbelt_define(Seatbelt *profile, const char *name, char *filter);
