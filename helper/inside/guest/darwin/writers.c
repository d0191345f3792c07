#include "helper/inside/guest/writers.h"

void writers_begin(int group, const StringList *name_patterns) {
}

void writers_watch(const char *path) {
}

void writers_put(Message *message) {
    wire_put_number(message, 0);
}
