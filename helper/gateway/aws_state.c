#include "helper/gateway/aws_state.h"

#include <stdatomic.h>

static _Atomic size_t held_by_all;

bool aws_state_hold(AwsState *state, size_t size) {
    state->held += size;
    return atomic_fetch_add(&held_by_all, size) + size <= AWS_MAX_HELD_BYTES;
}

void aws_state_free(AwsState *state) {
    held_by_all -= state->held;
    aws_call_free(&state->call);
    http_head_free(&state->signed_head);
}
