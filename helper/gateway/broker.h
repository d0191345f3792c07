// The credential broker. A request for /NAME/PATH goes to PATH under that secret's url, with the real value in place
// of the placeholder. This file judges the request, and fetch.h makes it.
#pragma once

#include "helper/gateway/fetch.h"

// Reads the settings. Call it before any thread starts.
bool broker_load(Error *error);
// Answers a request, if only with a refusal. False if the connection cannot carry another.
bool broker_serve(Client *client, Fetcher *fetcher, const HttpHead *head, const char *target);
