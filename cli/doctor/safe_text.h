// Text for a bug report, which goes to strangers. It keeps what is known to be harmless, and puts "..." for the rest.
#pragma once

#define SAFE_TEXT_GAP "..."

// One line, of the words that sandvault's own programs hold, short numbers, and paths as safe_path gives them. Nothing
// in quotes is kept, since that is how a message repeats its input.
char *safe_text(const char *text);
// As much of a path of the system's as exists, since a program may put anything in a name that does not. A path in the
// home is "~/...".
char *safe_path(const char *path);
