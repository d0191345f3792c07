// libcurl signs only a request that it is sending, and it signs every header that it is given, even one that it is told
// to leave out. So it first sends the signed parts alone to a listener of ours, and the real request carries the
// signature from that. A socket pair would not do, since libcurl 7.88 connects even a socket that is connected.
//
// Its releases differ in what they do to a path, and several sort or escape some requests wrongly. Distributions mend
// some of that without changing the version. So it is tried once on samples whose signatures are known.
#include "helper/gateway/aws_signature.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "helper/gateway/transfer.h"
#include "lib/base/descriptor.h"
#include "lib/base/percent.h"
#include "lib/base/tcp.h"
#include "lib/base/text.h"

#define SIGNATURE_LABEL ", Signature="

enum { SIGNATURE_DIGITS = 64, TIMEOUT_SECONDS = 10, DATE_DIGITS = 8 };

// How libcurl must be told of a request.
typedef struct {
    bool escapes_path;        // it escapes the path again by itself, as all services but S3 want
    bool empty_has_semicolon; // a header with no value is written "name;"
} Dialect;

// A request that is made only for its signature.
typedef struct {
    int listener; // never accepts, so nobody reads what is sent
    Buffer sent;
} Rehearsal;

// What some releases get wrong.
typedef struct {
    const char *what, *mended_in;
    bool (*affects)(const AwsSignedParts *parts);
    const char *query, *headers, *signature; // of a sample that shows it
} Fault;

bool aws_service_is_s3(const char *service) {
    return strcmp(service, "s3") == 0 || strcmp(service, "s3-outposts") == 0;
}

// Each is "NAME VALUE". A space sorts before all that a name can hold, so a short name comes before its longer ones.
static void sort_query(const Parameters *query, StringList *pairs) {
    for (size_t i = 0; i < query->names.count; i++) {
        AUTO_FREE char *name = percent_encode(query->names.items[i], "");
        AUTO_FREE char *value = percent_encode(query->values.items[i], "");
        list_adopt(pairs, string_format("%s %s", name, value));
    }
    list_sort(pairs);
    for (size_t i = 0; i < pairs->count; i++)
        pairs->items[i][strcspn(pairs->items[i], " ")] = '=';
}

static char *write_url(const AwsSignedParts *parts, Dialect dialect, uint16_t port) {
    bool is_ready = aws_service_is_s3(parts->service) || dialect.escapes_path;
    AUTO_FREE char *path = is_ready ? string_copy(parts->path) : percent_encode(parts->path, "/");
    AUTO_LIST StringList pairs = {0};
    sort_query(parts->query, &pairs);
    AUTO_FREE char *query = list_join(&pairs, "&");
    return string_format("http://127.0.0.1:%u%s%s%s", port, path, query[0] ? "?" : "", query);
}

static struct curl_slist *list_headers(const Parameters *headers, Dialect dialect) {
    struct curl_slist *lines = NULL;
    for (size_t i = 0; i < headers->names.count; i++) {
        const char *value = headers->values.items[i];
        char separator = !value[0] && dialect.empty_has_semicolon ? ';' : ':';
        AUTO_FREE char *line = string_format("%s%c%s", headers->names.items[i], separator, value);
        lines = curl_slist_append(lines, line);
    }
    return lines;
}

// libcurl shows this function all that it does. Closing the listener resets the connection, which ends the transfer.
static int on_trace(CURL *curl, curl_infotype kind, char *bytes, size_t size, void *context) {
    Rehearsal *rehearsal = context;
    if (kind != CURLINFO_HEADER_OUT)
        return 0;
    buffer_append(&rehearsal->sent, bytes, size);
    if (strstr(buffer_text(&rehearsal->sent), "\r\n\r\n"))
        descriptor_close(&rehearsal->listener);
    return 0;
}

static char *find_signature(const char *sent) {
    const char *header = strstr(sent, "\r\nAuthorization: " AWS_ALGORITHM);
    const char *label = header ? strstr(header, SIGNATURE_LABEL) : NULL;
    if (!label)
        return NULL;
    const char *digits = label + strlen(SIGNATURE_LABEL);
    if (strspn(digits, "0123456789abcdef") != SIGNATURE_DIGITS)
        return NULL;
    return string_format("%.*s", SIGNATURE_DIGITS, digits);
}

static void rehearsal_free(Rehearsal *rehearsal) {
    descriptor_close(&rehearsal->listener);
    buffer_free(&rehearsal->sent);
}

static void release_handle(CURL **curl) {
    curl_easy_cleanup(*curl);
}

// NULL if libcurl makes none.
static char *ask_libcurl(const AwsSignedParts *parts, const char *secret_key, Dialect dialect) {
    AUTO(rehearsal_free) Rehearsal rehearsal = {.listener = tcp_listen(&tcp_loopbacks[0], 0, SOCK_STREAM)};
    uint16_t port = 0;
    if (rehearsal.listener < 0 || !tcp_local_end(rehearsal.listener, &(Address){0}, &port))
        return NULL;
    AUTO_FREE char *url = write_url(parts, dialect, port);
    AUTO_FREE char *scope = string_format("aws:amz:%s:%s", parts->region, parts->service);
    AUTO(transfer_release_lines) struct curl_slist *headers = list_headers(parts->headers, dialect);
    AUTO(release_handle) CURL *curl = curl_easy_init();
    if (!url || !curl)
        return NULL;
    const CURLcode results[] = {
        curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L),
        curl_easy_setopt(curl, CURLOPT_PROXY, ""),
        curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)TIMEOUT_SECONDS),
        curl_easy_setopt(curl, CURLOPT_DEBUGFUNCTION, on_trace),
        curl_easy_setopt(curl, CURLOPT_DEBUGDATA, &rehearsal),
        curl_easy_setopt(curl, CURLOPT_VERBOSE, 1L),
        curl_easy_setopt(curl, CURLOPT_URL, url),
        curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, parts->method),
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers),
        curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, scope),
        // A signature does not depend on the key's ID.
        curl_easy_setopt(curl, CURLOPT_USERNAME, "id"),
        curl_easy_setopt(curl, CURLOPT_PASSWORD, secret_key),
    };
    for (size_t i = 0; i < COUNT_OF(results); i++)
        if (results[i] != CURLE_OK)
            return NULL;
    // This always fails, since no reply comes.
    curl_easy_perform(curl);
    return find_signature(buffer_text(&rehearsal.sent));
}

// Whether one name starts with another, and goes on with a character that sorts before `separator`. A release that
// sorts whole lines, and not names, then puts the longer first.
static bool order_depends_on(const StringList *names, char separator) {
    AUTO_LIST StringList sorted = {0};
    for (size_t i = 0; i < names->count; i++)
        list_adopt(&sorted, percent_encode(names->items[i], ""));
    list_sort(&sorted);
    for (size_t i = 1; i < sorted.count; i++) {
        if (!text_starts_with(sorted.items[i], sorted.items[i - 1]))
            continue;
        char next = sorted.items[i][strlen(sorted.items[i - 1])];
        if (next && next < separator)
            return true;
    }
    return false;
}

static bool affects_all(const AwsSignedParts *parts) {
    return true;
}

static bool has_nested_header_names(const AwsSignedParts *parts) {
    return order_depends_on(&parts->headers->names, ':');
}

static bool has_nested_parameter_names(const AwsSignedParts *parts) {
    return order_depends_on(&parts->query->names, '=');
}

static bool has_plus_in_query(const AwsSignedParts *parts) {
    for (size_t i = 0; i < parts->query->names.count; i++)
        if (strchr(parts->query->names.items[i], '+') || strchr(parts->query->values.items[i], '+'))
            return true;
    return false;
}

// The samples' signatures are botocore's.
static const Fault faults[] = {
    {"anything", "7.87", affects_all, "b=%20&a",
     "x-amz-empty=", "3b0bca9d5b308694b022bd2be1b5a5172856131cf6b3474c853f5d244ec46cac"},
    {"headers of which one name starts with another, as in a copy by parts or with a KMS key", "8.10",
     has_nested_header_names, "", "x-amz-a=1&x-amz-a-b=2",
     "0af9179ccb76470ebb10b37f1a94efde479dca10a609c4a03d8330ae96c7bbc6"},
    {"a query in which one name starts with another", "8.14", has_nested_parameter_names, "a=1&a-b=2", "",
     "0dc5b760442f759aa03f20d4cbe243dc64ebfdee3da3842e525bdfcb56b2cc41"},
    {"a query that holds a plus sign", "8.19", has_plus_in_query, "a=%2B", "",
     "6a4d91f5f79af531822d28f1a11d8aa37a067a81baa0db16330f57ccc6041059"},
};

// These change only under the lock, and only until `has_been_tried` is set.
static pthread_mutex_t trial_lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_been_tried;
static Dialect found_dialect;
static bool has_fault[COUNT_OF(faults)];

// False if no signature was made at all.
static bool sign_sample(const Fault *fault, Dialect dialect, bool *is_right) {
    AUTO_FREE char *header_text = string_format(
        "host=example.com&x-amz-date=20200101T000000Z&x-amz-content-sha256=UNSIGNED-PAYLOAD&%s", fault->headers);
    AUTO(parameters_free) Parameters query = {0};
    AUTO(parameters_free) Parameters headers = {0};
    parameters_parse(fault->query, &query);
    parameters_parse(header_text, &headers);
    AwsSignedParts sample = {"PUT", "/a%20b:c", &query, &headers, "region", "service"};
    AUTO_FREE char *signature = ask_libcurl(&sample, "secret", dialect);
    *is_right = signature && strcmp(signature, fault->signature) == 0;
    return signature != NULL;
}

// False if that could not be done, as when the gateway is out of descriptors. The next request then tries again.
static bool try_libcurl(void) {
    static const Dialect dialects[] = {{false, false}, {false, true}, {true, true}};
    bool is_right = false;
    for (size_t i = 0; i < COUNT_OF(dialects) && !is_right; i++) {
        found_dialect = dialects[i];
        if (!sign_sample(&faults[0], found_dialect, &is_right))
            return false;
    }
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        if (!sign_sample(&faults[i], found_dialect, &is_right))
            return false;
        has_fault[i] = !is_right;
    }
    return true;
}

static bool check_faults(const AwsSignedParts *parts, Error *error) {
    pthread_mutex_lock(&trial_lock);
    if (!has_been_tried)
        has_been_tried = try_libcurl();
    bool is_known = has_been_tried;
    pthread_mutex_unlock(&trial_lock);
    if (!is_known)
        return error_set(error,
                         "libcurl made no signature; it may have been built without them for AWS, or the gateway "
                         "may be unable to listen on 127.0.0.1");
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (has_fault[i] && faults[i].affects(parts))
            return error_set(error, "this machine's libcurl, %s, cannot sign %s; that needs libcurl %s or later",
                             curl_version_info(CURLVERSION_NOW)->version, faults[i].what, faults[i].mended_in);
    return true;
}

static const char *find_date(const Parameters *headers) {
    for (size_t i = 0; i < headers->names.count; i++)
        if (strcmp(headers->names.items[i], "x-amz-date") == 0)
            return headers->values.items[i];
    return "";
}

char *aws_signature_make(const AwsSignedParts *parts, const char *key_id, const char *secret_key, Error *error) {
    if (!check_faults(parts, error))
        return NULL;
    AUTO_FREE char *signature = ask_libcurl(parts, secret_key, found_dialect);
    if (!signature) {
        error_set(error, "libcurl cannot sign this request; its query may have too many parts");
        return NULL;
    }
    AUTO_LIST StringList names = {0};
    list_extend(&names, &parts->headers->names);
    list_sort(&names);
    AUTO_FREE char *joined = list_join(&names, ";");
    return string_format(AWS_ALGORITHM " Credential=%s/%.*s/%s/%s/aws4_request, SignedHeaders=%s" SIGNATURE_LABEL "%s",
                         key_id, DATE_DIGITS, find_date(parts->headers), parts->region, parts->service, joined,
                         signature);
}
