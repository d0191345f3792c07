// What the gateway adds to libcurl's parser of URLs.
#pragma once

#include <curl/curl.h>

#include "lib/base/memory.h"

#define AUTO_URL AUTO(url_release)

void url_release(CURLU **url);
// "" if the URL has no such part.
char *url_part(CURLU *url, CURLUPart part, unsigned flags);
