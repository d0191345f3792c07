#include "helper/gateway/url.h"

void url_release(CURLU **url) {
    curl_url_cleanup(*url);
}

char *url_part(CURLU *url, CURLUPart part, unsigned flags) {
    char *text = NULL;
    curl_url_get(url, part, &text, flags);
    char *copy = string_copy(text ? text : "");
    curl_free(text);
    return copy;
}
