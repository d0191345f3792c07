#include "helper/supervisor/secret_values.h"

#include <string.h>

#include "helper/supervisor/gateway_channel.h"

static StringList names;
static SecretRenewer **renewers; // one for each name

void secret_values_on_renewal(const char *name, SecretRenewer *renew) {
    list_add(&names, name);
    renewers = memory_resize(renewers, names.count, sizeof *renewers);
    renewers[names.count - 1] = renew;
}

void secret_values_forget_renewers(void) {
    list_free(&names);
}

const StringList *secret_values_renewable(void) {
    return &names;
}

void secret_values_answer(uint64_t question, const char *value, uint64_t lasts_ms) {
    AUTO_MESSAGE Message answer = {0};
    gateway_channel_begin_answer(&answer, question, true, lasts_ms, "");
    wire_put_text(&answer, value);
    gateway_channel_send(&answer, &(Error){0});
}

void secret_values_refuse(uint64_t question, const char *reason) {
    AUTO_MESSAGE Message answer = {0};
    gateway_channel_begin_answer(&answer, question, false, 0, reason);
    gateway_channel_send(&answer, &(Error){0});
}

bool secret_values_take_question(Message *question, Message *reply, Error *error) {
    const char *name = wire_get_text(question);
    const char *stale = wire_get_text(question);
    bool was_refused = wire_get_number(question, 1);
    uint64_t number = wire_get_number(question, UINT64_MAX);
    if (!wire_finish(question, error))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        if (strcmp(names.items[i], name) == 0) {
            renewers[i](name, stale, was_refused, number);
            return true;
        }
    }
    return error_set(error, "the gateway asks for a secret that is not renewable");
}
