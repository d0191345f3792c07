// Where a project's account comes from, and where it goes. On Linux it is made and deleted. macOS can refuse a daemon
// either, so there root keeps two lists of accounts that no project holds:
//
//   The reserve   `setup` made them, and none has ever run. One goes to a project whose own account cannot be made.
//   The emptied   A list for each caller. Each served an ephemeral session of theirs, and is a spare or cannot be
//                 deleted.
//
// A uid can outlive its project, as the owner of a file that was moved away or in that file's ACL, and nobody can
// search for those. So an account is used again only where little can be left, and where Seatbelt would still guard it:
//
//   - It goes from one ephemeral session to another. A lasting project has had time to scatter its files, and may later
//     be run with no sandbox. A trial project counts as such a session, since only sandvault's own checks run in it.
//   - Both sessions are confined, and the first took back every share. That is the caller's word, so both are the same
//     caller's, and a lie harms nobody else.
//   - Root has seen that no process is left, and nothing in the home or the temporary folders.
//
// All of these but accounts_close and accounts_count_spare need the registry's lock.
#pragma once

#include "helper/root/monitor.h"

// How many more projects could have an account if none could be made.
size_t accounts_count_spare(const Settings *settings);
// Gives a throwaway or trial project one of the caller's emptied accounts, with its folders' paths. False if there is
// none.
bool accounts_take_emptied(const Monitor *monitor, Project *project);
// Makes the project's account if it is missing. It may put one of the reserve in `project` instead.
bool accounts_provide(const Monitor *monitor, Project *project, Error *error);
// For a project in which no session can start any more. Removes what the account has outside its two folders.
void accounts_close(const Project *project);
// For a closed project whose folders have gone. `is_reusable` is the caller's word.
bool accounts_release(const Monitor *monitor, const Project *project, bool is_reusable, Error *error);
