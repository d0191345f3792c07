// The caller's SSH configuration names programs to run and hosts to trust, so no agent may have had a hand in it.
#pragma once

#include "cli/remote/destination.h"

// Fails if an agent could have written a file that ssh reads to learn its settings, or a program that it runs to do so.
// `named` is the file that ssh is given with -F, or NULL.
bool ssh_files_check_configuration(const char *named, Error *error);
// The same, and adds each word of its Host lines.
bool ssh_files_list_hosts(const char *named, StringList *hosts, Error *error);
// The same as the first, and for the proxy and the lists of host keys that those settings give this destination.
bool ssh_files_check(const Destination *destination, Error *error);
// Checks the proxy and the lists of host keys among `settings`, which are KEY=VALUE for what `ssh -G` printed.
bool ssh_files_check_settings(const char *named, const StringList *settings, Error *error);
