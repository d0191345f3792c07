// The logins in a .netrc file.
#pragma once

// "LOGIN:PASSWORD" from the first entry for this host, or NULL. The `default` entry is for no host in particular, and
// is never used.
char *netrc_find(const char *text, const char *host);
