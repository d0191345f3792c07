// Tells Amazon's own endpoints from the names that it gives to its customers' servers, which lie in the same domains.
#pragma once

#include <stdbool.h>

// Whether a normalised host lies in one of those domains, such as amazonaws.com.
bool aws_host_is_in_domain(const char *host);
// Whether a normalised host has the form of a service's endpoint, or of a bucket. No customer's code sees the headers
// of a request there. An unknown form counts as a customer's.
bool aws_host_is_service(const char *host);
