// JSON-RPC 2.0 on standard input and output, one message a line, with requests that run as jobs.
#pragma once

#include "cli/tools/job.h"
#include "lib/base/json.h"

enum { RPC_PARSE = -32700, RPC_REQUEST = -32600, RPC_METHOD = -32601, RPC_PARAMS = -32602, RPC_INTERNAL = -32603 };

typedef struct Request Request;
struct Request {
    json_t *id, *params;
    Job job; // its context is the request
    bool started, cancelled;
    void *state; // the method's own, which `release` frees
    void (*release)(Request *request);
    void (*on_start)(Request *request); // optional: when the job's turn has come
    Request *next;
};

// A handler calls rpc_succeed, rpc_fail or rpc_enqueue, at once or later.
typedef void RpcHandler(Request *request);
// These two end the request, and send nothing if it was cancelled. The result is taken over.
void rpc_succeed(Request *request, json_t *result);
void rpc_fail(Request *request, int code, const char *message);
// Starts the request's job when there is room. Cancelling kills it, and its `on_end` still runs.
void rpc_enqueue(Request *request);
// Takes `params` over.
void rpc_notify(const char *method, json_t *params);

typedef struct {
    const char *name;
    RpcHandler *handle;
} RpcMethod;

// Serves until the input has ended and every request is answered, or a signal comes. `table` ends with an empty row.
void rpc_serve(const RpcMethod *table);
