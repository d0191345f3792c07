// The proxies and the extra certificate authorities in the caller's environment. The gateway uses the same ones, since
// on the caller's network there may be no other way to the internet.
#pragma once

#include "lib/proto/wire.h"

// Files in AGENT_ROOT. The first has the session's own authority, and then `certificates` or else the system's. The
// second has that authority alone, and the third is the first in Java's format.
#define UPSTREAM_BUNDLE "ca-certificates.pem"
#define SESSION_AUTHORITY "session-ca.pem"
#define SESSION_JAVA_STORE "ca-certificates.jks"

enum { UPSTREAM_MAX_BUNDLE_BYTES = 2 << 20 };

// Each is "" if the caller has not set it.
typedef struct {
    char *http_proxy, *https_proxy, *no_proxy;
    char *certificates; // the system's and the caller's, in PEM
} Upstream;

// The variables that name a file of CAs, up to a NULL.
extern const char *const upstream_bundle_variables[];

const char *upstream_system_bundle(void);
// On macOS, programs such as Codex look for roots in the keychain unless they are given a file. Homebrew's is made from
// the keychain, so it has a company's own roots, which Apple's lacks. Only programs inside rely on it, and not the
// broker.
const char *upstream_roots_for_programs(void);
// Appends the system's certificates, if they can be read.
void upstream_read_system_bundle(Buffer *bundle);
// The system's own bundle is trusted by the gateway and visible inside as it is, so it need not be copied.
bool upstream_is_system_bundle(const char *path);
// Appends a file, as file_read does. It may leave one out by appending nothing.
typedef bool UpstreamReader(const char *path, size_t limit, Buffer *contents, Error *error);
// From this process's environment, and the files that it names. `more_files` are further files of CAs.
bool upstream_read(UpstreamReader *read_file, const StringList *more_files, Upstream *upstream, Error *error);
void upstream_put(Message *message, const Upstream *upstream);
void upstream_get(Message *message, Upstream *upstream);
void upstream_free(Upstream *upstream);
