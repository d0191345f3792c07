#include "helper/gateway/aws_hosts.h"

#include <string.h>

#include "helper/gateway/http.h"
#include "lib/base/text.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyz"

static const char *const domains[] = {"amazonaws.com", "amazonaws.com.cn", "api.aws", NULL};

// What comes before one of these names a bucket or an account. Object Lambda is not here, since it runs a function.
static const char *const storage_labels[] = {"s3",         "s3-fips",         "s3-accelerate",  "s3-outposts",
                                             "s3-control", "s3-control-fips", "s3-accesspoint", "s3-accesspoint-fips",
                                             "ddb",        "control-kinesis", "data-kinesis",   NULL};

// The first half of a service's name of two labels, as in api.ecr or streams.dynamodb.
static const char *const service_prefixes[] = {
    "api",         "api-fips", "catalog", "controlplane", "data",         "data-ats", "dataplane",
    "entitlement", "fips",     "ingest",  "maps",         "metering",     "models",   "places",
    "query",       "routes",   "runtime", "streams",      "runtime-fips", "metrics",  NULL};

// As in us-east-1 or us-gov-west-1.
static bool is_region(const char *label) {
    size_t country = strspn(label, LETTERS);
    if (country != 2 || label[country] != '-')
        return false;
    const char *number = label + strspn(label, LETTERS "-");
    bool has_area = number > label + country + 1 && number[-1] == '-';
    return has_area && number[0] && !number[strspn(number, "0123456789")];
}

static bool is_storage(const char *label) {
    // The old form of a bucket's name has the region in the same label.
    if (text_starts_with(label, "s3-") && is_region(label + strlen("s3-")))
        return true;
    return http_name_in(label, storage_labels);
}

// The labels before the domain, or none.
static void split_host(const char *host, StringList *labels) {
    for (const char *dot = strchr(host, '.'); dot; dot = strchr(dot + 1, '.')) {
        if (!http_name_in(dot + 1, domains))
            continue;
        AUTO_FREE char *start = string_format("%.*s", (int)(dot - host), host);
        list_split(labels, start, '.');
        return;
    }
}

bool aws_host_is_in_domain(const char *host) {
    AUTO_LIST StringList labels = {0};
    split_host(host, &labels);
    return labels.count > 0;
}

bool aws_host_is_service(const char *host) {
    static const char *const other_places[] = {"global", "us-gov", NULL};
    AUTO_LIST StringList labels = {0};
    split_host(host, &labels);
    size_t count = labels.count;
    if (count > 1 && (is_region(labels.items[count - 1]) || http_name_in(labels.items[count - 1], other_places)))
        count--;
    if (count > 1 && strcmp(labels.items[count - 1], "dualstack") == 0)
        count--;
    if (count <= 1)
        return count == 1;
    if (is_storage(labels.items[count - 1]))
        return true;
    return count == 2 && http_name_in(labels.items[0], service_prefixes);
}
