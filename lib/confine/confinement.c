// A Confinement as the fields of a message. Each platform's confine.c applies it.
#include "lib/confine/confine.h"

void confinement_put(Message *message, const Confinement *confinement) {
    wire_put_list(message, &confinement->read);
    wire_put_list(message, &confinement->write);
    wire_put_list(message, &confinement->sockets);
    wire_put_number(message, confinement->network);
    wire_put_number(message, confinement->programs);
    wire_put_number(message, confinement->nesting);
    wire_put_text(message, confinement->profile ? confinement->profile : "");
    wire_put_list(message, &confinement->parameters);
    wire_put_number(message, confinement->unconfined);
}

void confinement_get(Message *message, Confinement *confinement) {
    wire_get_list(message, &confinement->read);
    wire_get_list(message, &confinement->write);
    wire_get_list(message, &confinement->sockets);
    confinement->network = wire_get_number(message, 1);
    confinement->programs = wire_get_number(message, 1);
    confinement->nesting = wire_get_number(message, 1);
    const char *profile = wire_get_text(message);
    confinement->profile = profile[0] ? string_copy(profile) : NULL;
    wire_get_list(message, &confinement->parameters);
    confinement->unconfined = wire_get_number(message, 1);
}

void confinement_free(Confinement *confinement) {
    list_free(&confinement->read);
    list_free(&confinement->write);
    list_free(&confinement->sockets);
    memory_release(&confinement->profile);
    list_free(&confinement->parameters);
}
