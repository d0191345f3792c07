// The fields that are only ever sent to root, and never by it. Root does not link this.
#include "lib/proto/limits.h"
#include "lib/proto/wire.h"

void wire_put_list(Message *message, const StringList *list) {
    wire_put_number(message, list->count);
    for (size_t i = 0; i < list->count; i++)
        wire_put_text(message, list->items[i]);
}

void limits_put(Message *message, const Limits *limits) {
    for (int kind = 0; kind < LIMIT_KINDS; kind++)
        wire_put_number(message, limits->max[kind]);
}
