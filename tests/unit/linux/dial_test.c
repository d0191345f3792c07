// Connecting, to sockets of the test's own. Linux has many loopback addresses, so a host can have several.
#include <errno.h>
#include <fcntl.h>

#include "lib/base/descriptor.h"
#include "lib/base/dial.h"
#include "lib/base/tcp.h"
#include "tests/unit/unit.h"

static const Address answering = ADDRESS_V4(127, 0, 0, 1);
static const Address other = ADDRESS_V4(127, 0, 0, 2);
static const DialTiming in_turn = {.timeout_ms = DIAL_NO_LIMIT, .next_address_ms = DIAL_NO_LIMIT};

static int listen_anywhere(uint16_t *port) {
    int fd = tcp_listen(&answering, 0, SOCK_STREAM);
    assert_true(tcp_local_end(fd, &(Address){0}, port));
    return fd;
}

// Holds the port at the other address. Until it listens, it refuses every connection.
static int bind_other(uint16_t port) {
    int fd = tcp_open(&other, SOCK_STREAM);
    struct sockaddr_storage storage;
    socklen_t size = tcp_socket_address(&other, port, &storage);
    assert_int_equal(bind(fd, (struct sockaddr *)&storage, size), 0);
    return fd;
}

static void assert_reached_answering(int fd) {
    struct sockaddr_storage storage;
    assert_int_equal(getpeername(fd, (struct sockaddr *)&storage, &(socklen_t){sizeof storage}), 0);
    Address reached;
    assert_true(address_from_socket((struct sockaddr *)&storage, &reached));
    assert_memory_equal(&reached, &answering, sizeof reached);
}

static void a_literal_resolves_to_itself(void **state) {
    DialAddresses addresses;
    assert_true(dial_resolve("127.0.0.1", &addresses, &(Error){0}));
    assert_int_equal(addresses.count, 1);
    assert_memory_equal(&addresses.items[0].address, &answering, sizeof answering);
}

static void a_refusal_leads_to_the_next_address_or_is_the_error(void **state) {
    uint16_t port = 0;
    AUTO_CLOSE int listener = listen_anywhere(&port);
    assert_true(listener >= 0);
    AUTO_CLOSE int refusing = bind_other(port);
    assert_true(refusing >= 0);
    assert_int_equal(dial_connect(&(DialAddresses){{{other}}, 1}, port, in_turn), -1);
    assert_int_equal(errno, ECONNREFUSED);
    AUTO_CLOSE int fd = dial_connect(&(DialAddresses){{{other}, {answering}}, 2}, port, in_turn);
    assert_reached_answering(fd);
    assert_true(fcntl(fd, F_GETFL) & O_NONBLOCK);
}

static void a_silent_address_is_overtaken_or_times_out(void **state) {
    uint16_t port = 0;
    AUTO_CLOSE int listener = listen_anywhere(&port);
    assert_true(listener >= 0);
    AUTO_CLOSE int silent = bind_other(port);
    // A listener whose queue is full answers nobody.
    assert_int_equal(listen(silent, 0), 0);
    AUTO_CLOSE int queued = tcp_open(&other, SOCK_STREAM);
    assert_true(dial_socket(queued, &other, port, DIAL_NO_LIMIT));
    assert_int_equal(dial_connect(&(DialAddresses){{{other}}, 1}, port, (DialTiming){.timeout_ms = 50}), -1);
    assert_int_equal(errno, ETIMEDOUT);
    DialTiming racing = {.timeout_ms = DIAL_NO_LIMIT, .next_address_ms = 10};
    AUTO_CLOSE int fd = dial_connect(&(DialAddresses){{{other}, {answering}}, 2}, port, racing);
    assert_reached_answering(fd);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_literal_resolves_to_itself),
        cmocka_unit_test(a_refusal_leads_to_the_next_address_or_is_the_error),
        cmocka_unit_test(a_silent_address_is_overtaken_or_times_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
