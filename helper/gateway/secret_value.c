#include "helper/gateway/secret_value.h"

#include <stdlib.h>
#include <string.h>

#include "helper/gateway/channel.h"
#include "lib/base/clock.h"
#include "lib/policy/keys.h"

enum { MAX_RECENT_VALUES = 4 };

// The lock must be held for this and the next two. "" if there is none yet.
static const char *present_value(const BrokeredSecret *brokered) {
    const StringList *recent = &brokered->value.recent;
    return recent->count > 0 ? recent->items[recent->count - 1] : "";
}

static void set_value(BrokeredSecret *brokered, const char *value) {
    if (strcmp(value, present_value(brokered)) == 0)
        return;
    AUTO_LIST StringList before = brokered->value.recent;
    brokered->value.recent = (StringList){0};
    for (size_t i = before.count == MAX_RECENT_VALUES ? 1 : 0; i < before.count; i++)
        list_add(&brokered->value.recent, before.items[i]);
    list_add(&brokered->value.recent, value);
}

// Other requests wait for the lock meanwhile, so many at once lead to one question.
static bool ask_for_value(BrokeredSecret *brokered, bool was_refused, Error *error) {
    const char *name = brokered->secret->name;
    ChannelAnswer answer = channel_ask_value(name, present_value(brokered), was_refused);
    AUTO_FREE char *value = answer.text;
    if (!answer.yes || !value)
        return http_error(error, 403, "the secret %s has no value: %s", name, answer.reason);
    if (!secret_check_value(value, error))
        return http_error(error, 403, "the secret %s: %s", name, error->message);
    set_value(brokered, value);
    brokered->value.expiry = answer.lasts_ms ? clock_now_ms() + (int64_t)answer.lasts_ms : NO_DEADLINE;
    return true;
}

char *secret_value_get(BrokeredSecret *brokered, Error *error) {
    pthread_mutex_lock(&brokered->value.lock);
    bool is_fresh = brokered->value.recent.count > 0 && clock_now_ms() < brokered->value.expiry;
    if (!is_fresh)
        is_fresh = ask_for_value(brokered, false, error);
    char *value = is_fresh ? string_copy(present_value(brokered)) : NULL;
    pthread_mutex_unlock(&brokered->value.lock);
    return value;
}

bool secret_value_renew(BrokeredSecret *brokered, const char *stale) {
    if (!brokered->is_renewable)
        return false;
    pthread_mutex_lock(&brokered->value.lock);
    // Another request may have renewed it already.
    if (strcmp(present_value(brokered), stale) == 0)
        ask_for_value(brokered, true, &(Error){0});
    bool has_changed = strcmp(present_value(brokered), stale) != 0;
    pthread_mutex_unlock(&brokered->value.lock);
    return has_changed;
}

void secret_value_list_recent(BrokeredSecret *brokered, StringList *values) {
    pthread_mutex_lock(&brokered->value.lock);
    list_extend(values, &brokered->value.recent);
    pthread_mutex_unlock(&brokered->value.lock);
}
