// Could an agent have written this path? This is the one answer. It decides which links are followed, which programs
// are started (see cli/fs/programs.h), and what is shared automatically.
//
// An agent could have written all that the caller has ever shared for writing, under whatever name it has now, and all
// that is open to everyone or belongs to one of sandvault's accounts or to another enrolled user. What cannot be
// judged counts as written. Nothing here may be called from two threads.
#pragma once

#include <sys/stat.h>

#include "cli/fs/writable_list.h"

// A set of these bits.
typedef unsigned Writers;
enum {
    WRITER_AGENT = 1,  // it was shared for writing, or belongs to one of sandvault's accounts
    WRITER_PEER = 2,   // it belongs to another enrolled user, whose agents write in that user's name
    WRITER_ANYONE = 4, // it is, or could be made, in a place such as /tmp
};

// Who could have written what `path` leads to, or any link on the way. For a folder, that is who could add to it. The
// path need not exist, and may be relative or start with "~". `why` may be NULL; it gets a clause for the person, such
// as "/code/app was shared for writing".
Writers agent_paths_writers(const char *path, Error *why);
bool agent_could_write(const char *path, Error *why);
// Whether an agent of the caller's, or just anyone, could have put something at this real path. What has been there
// since before it was shared does not count, whatever its contents are now.
bool agent_could_have_named(const char *real);

// The real path, as far as it exists, reached by no link that an agent could have made. What lies there may still be an
// agent's work. NULL if there is such a link, or a loop; the error then has code ELOOP, and names the link.
char *agent_paths_resolve(const char *path, Error *error);
// The same, but such a link stays in the result as if it were a folder. This is for finding the project of a path.
char *agent_paths_resolve_as_far_as_safe(const char *path);
// Opens what agent_paths_resolve finds, even while an agent is swapping folders for links. It never waits on a FIFO,
// and `flags` must not create or truncate. Returns the descriptor, or -1.
int agent_paths_open(const char *path, int flags, Error *error);
// For input that may also be a pipe, such as a shell's <(...).
int agent_paths_open_input(const char *path, Error *error);
// Whether it names one of this process's descriptors.
bool agent_paths_is_stream(const char *path);
// agent_paths_open, for reading a file that must be a regular one.
int agent_paths_open_file(const char *path, struct stat *status, Error *error);
// file_read, by way of agent_paths_open.
bool agent_paths_read(const char *path, size_t limit, Buffer *contents, Error *error);
// The same, then encoding_decode_lines. `limit` is of the file's bytes.
bool agent_paths_read_text(const char *path, size_t limit, Buffer *text, Error *error);

// Whether a real path lies in something that has been stored, as opposed to assumed.
bool agent_paths_is_recorded(const char *path);
// From now on this process counts a real path as written, as for a session that is only being planned.
void agent_paths_assume(const char *path);
// Stores real paths for good. Call it before an agent can write there, or before an agent's work is put there.
// `projects` and `others` may be NULL. In the others, a link that is older than their first sharing stays usable.
bool agent_paths_record(const StringList *projects, const StringList *others, Error *error);
bool agent_paths_record_project(const char *project, Error *error);
