#include "lib/proto/upstream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"

const char *const upstream_bundle_variables[] = {"SSL_CERT_FILE",
                                                 "CURL_CA_BUNDLE",
                                                 "REQUESTS_CA_BUNDLE",
                                                 "GIT_SSL_CAINFO",
                                                 "NODE_EXTRA_CA_CERTS",
                                                 "PIP_CERT",
                                                 "CARGO_HTTP_CAINFO",
                                                 "DENO_CERT",
                                                 "AWS_CA_BUNDLE",
                                                 "NIX_SSL_CERT_FILE",
                                                 "BUNDLE_SSL_CA_CERT",
                                                 "HEX_CACERTS_PATH",
                                                 "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
                                                 "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
                                                 NULL};

static const char *const system_bundles[] = {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                                             "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};

// The first that exists, or else the last.
const char *upstream_system_bundle(void) {
    size_t last = COUNT_OF(system_bundles) - 1;
    for (size_t i = 0; i < last; i++)
        if (access(system_bundles[i], F_OK) == 0)
            return system_bundles[i];
    return system_bundles[last];
}

const char *upstream_roots_for_programs(void) {
    static const char *const homebrews[] = {"/opt/homebrew/etc/ca-certificates/cert.pem",
                                            "/usr/local/etc/ca-certificates/cert.pem"};
    for (size_t i = 0; i < COUNT_OF(homebrews); i++)
        if (access(homebrews[i], R_OK) == 0)
            return homebrews[i];
    return upstream_system_bundle();
}

bool upstream_is_system_bundle(const char *path) {
    return strcmp(path, upstream_system_bundle()) == 0;
}

// The value of the first of these variables that is not empty, or "".
static char *first_set(const char *const *names) {
    for (; *names; names++) {
        const char *value = getenv(*names);
        if (value && value[0])
            return string_copy(value);
    }
    return string_copy("");
}

// Copies the certificates alone: the same file may hold a private key, which must not reach the sandbox.
static bool add_certificates(UpstreamReader *read_file, const char *path, Buffer *bundle, Error *error) {
    AUTO_BUFFER Buffer contents = {0};
    if (!read_file(path, UPSTREAM_MAX_BUNDLE_BYTES, &contents, error))
        return false;
    const char *start = strstr(buffer_text(&contents), PEM_BEGIN);
    while (start) {
        // The next marker of any kind. If it is not the certificate's end, the certificate was cut short.
        const char *marker = strstr(start + strlen(PEM_BEGIN), "-----");
        if (!marker)
            break;
        if (text_starts_with(marker, PEM_END)) {
            buffer_append(bundle, start, (size_t)(marker - start));
            buffer_append_text(bundle, PEM_END "\n");
        }
        start = strstr(marker, PEM_BEGIN);
    }
    return true;
}

static bool read_plain_file(const char *path, size_t limit, Buffer *contents, Error *error) {
    return file_read(AT_FDCWD, path, limit, contents, error);
}

static bool add_callers_certificates(UpstreamReader *read_file, Buffer *bundle, Error *error) {
    AUTO_LIST StringList paths = {0};
    for (const char *const *name = upstream_bundle_variables; *name; name++) {
        const char *path = getenv(*name);
        if (!path || list_contains(&paths, path) || upstream_is_system_bundle(path))
            continue;
        list_add(&paths, path);
        bool added = add_certificates(read_file, path, bundle, error);
        // Other programs pass over a file that is gone, so a stale variable is common.
        if (!added && error->code != ENOENT)
            return error_wrap(error, "cannot use %s; mend or unset it", *name);
    }
    return true;
}

void upstream_read_system_bundle(Buffer *bundle) {
    add_certificates(read_plain_file, upstream_system_bundle(), bundle, &(Error){0});
}

// Stays empty if the caller adds nothing to the system's.
static bool read_bundle(UpstreamReader *read_file, const StringList *more_files, Buffer *bundle, Error *error) {
    if (!add_callers_certificates(read_file, bundle, error))
        return false;
    // One that cannot be read matters only to the tool whose settings name it.
    for (size_t i = 0; i < more_files->count; i++)
        if (!upstream_is_system_bundle(more_files->items[i]))
            add_certificates(read_file, more_files->items[i], bundle, &(Error){0});
    if (bundle->length == 0)
        return true;
    for (size_t i = 0; i < COUNT_OF(system_bundles); i++)
        if (add_certificates(read_file, system_bundles[i], bundle, error))
            break;
    if (bundle->length > UPSTREAM_MAX_BUNDLE_BYTES)
        return error_set(error, "the certificates in SSL_CERT_FILE and its like are over the limit of 2M; unset some");
    return true;
}

bool upstream_read(UpstreamReader *read_file, const StringList *more_files, Upstream *upstream, Error *error) {
    AUTO_BUFFER Buffer bundle = {0};
    if (!read_bundle(read_file, more_files, &bundle, error))
        return false;
    *upstream = (Upstream){
        .http_proxy = first_set((const char *[]){"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY", NULL}),
        .https_proxy = first_set((const char *[]){"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", NULL}),
        .no_proxy = first_set((const char *[]){"no_proxy", "NO_PROXY", NULL}),
        .certificates = string_copy(buffer_text(&bundle)),
    };
    return true;
}

void upstream_put(Message *message, const Upstream *upstream) {
    const char *texts[] = {upstream->http_proxy, upstream->https_proxy, upstream->no_proxy, upstream->certificates};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        wire_put_text(message, texts[i] ? texts[i] : "");
}

void upstream_get(Message *message, Upstream *upstream) {
    upstream_free(upstream);
    upstream->http_proxy = string_copy(wire_get_text(message));
    upstream->https_proxy = string_copy(wire_get_text(message));
    upstream->no_proxy = string_copy(wire_get_text(message));
    upstream->certificates = string_copy(wire_get_text(message));
}

void upstream_free(Upstream *upstream) {
    free(upstream->http_proxy);
    free(upstream->https_proxy);
    free(upstream->no_proxy);
    free(upstream->certificates);
    *upstream = (Upstream){0};
}
