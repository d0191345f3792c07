// What the supervisor and the gateway agree on. They speak lib/proto/wire.h over the gateway's SERVICE_CHANNEL.
#pragma once

#include "lib/proto/protocol.h"

enum { GATEWAY_MAX_REPORTED_BYTES = 1024 }; // of a path or a reason

// What a session holds in place of a secret. The arguments are the session's token, which is "" where the session has
// a network of its own, and the secret's name.
#define GATEWAY_PLACEHOLDER_FORMAT "sandvault-%s%s-placeholder"
// How a proxy's URL starts where there is a token, which is its password.
#define GATEWAY_PROXY_PREFIX "http://sandvault:"
// The user name that git sends with a placeholder. A code host reads the token alone.
#define GATEWAY_GIT_USER "x-access-token"

// Beside each message are its fields, in order.
typedef enum {
    // From the supervisor. The first two get a GATEWAY_REPLY.
    GATEWAY_START = 2000, // policy, token, port, Upstream, a list of NAME=VALUE, the names that are the organisation's,
                          // and from a supervisor that has the session trust an authority, the names that are renewable
    GATEWAY_PUBLISH,      // port
    GATEWAY_LISTEN,       // a listening TCP socket, or the resolver's UDP socket
    GATEWAY_GRANT,        // rule, milliseconds (0: for good)
    GATEWAY_ANSWER, // question's number, yes, milliseconds, reason; after a yes to GATEWAY_ASK_SOCKET, the socket,
                    // and to GATEWAY_ASK_VALUE, the value
    // From the gateway. Each GATEWAY_ASK ends with a number, which its GATEWAY_ANSWER repeats.
    GATEWAY_REPLY,      // why it failed, or ""
    GATEWAY_ASK_HOST,   // host, port
    GATEWAY_ASK_TEXT,   // text
    GATEWAY_ASK_SOCKET, // whether IPv6: a TCP socket of the session's network
    GATEWAY_CONNECTION, // host, port, sent, received, secret ("" for none), method, path, status, tokens
    GATEWAY_DENIED,     // host, port, address, secret, method, path, reason, whether to tell the person
    GATEWAY_ASK_CLIENT, // a client's port on 127.0.0.1: is that client a process of the session?
    GATEWAY_ASK_VALUE,  // a renewable secret's name, its value that has gone stale or "", did a server refuse that?
    // From the supervisor.
    GATEWAY_AUTHORITY, // a socket, on which the gateway replies with its authority in PEM, and a trust store for Java
    GATEWAY_LOGIN,     // agent, LoginPurpose, the login's profile or ""
    GATEWAY_REFRESH,   // refresh token, client ID
    // From the gateway.
    GATEWAY_REFRESHED,      // RefreshOutcome, why not or ""; if it is done, LoginTokens
    GATEWAY_ASK_STORE,      // LoginTokens: store them as the caller's login
    GATEWAY_ASK_GIT_CHANGE, // repository, GitChange, text
    GATEWAY_ASK_LFS_HOST,   // host, port: does it pass network.deny and the ceiling?
    GATEWAY_ASK_LFS_TICKET, // a ticket that a bridge has sealed; a yes is followed by its contents
} GatewayMessage;
