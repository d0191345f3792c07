// The variables that lead a command to its gateway.
#pragma once

#include "lib/policy/policy.h"

// Sets the proxy variables. For each secret it sets the placeholder, the variable that url_env names, and the settings
// that send git to the gateway for the secret's repositories.
// `token` is "" where there is none.
void gateway_environment_add(StringList *environment, const Policy *policy, const StringList *local_names,
                             uint16_t port, const char *token);
// For Seatbelt, under which a program that passes the proxy by gets nowhere: tells those that ignore http_proxy, or
// cannot reach it. With `grpc_by_ipv6`, gRPC is sent to the gateway's listener on ::1.
void gateway_environment_add_runtimes(StringList *environment, uint16_t port, const char *token, bool grpc_by_ipv6);
