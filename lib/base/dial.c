#include "lib/base/dial.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/param.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/tcp.h"

enum { CANCEL_CHECK_MS = 1000 };

// Connections under way, one for each address that has been tried.
typedef struct {
    struct pollfd sockets[DIAL_MAX_ADDRESSES]; // one that has failed is -1, which poll passes over
    size_t started;
    size_t pending; // started, and neither connected nor failed
    int failure;    // the errno of the last to fail
} Attempts;

bool dial_resolve(const char *host, DialAddresses *addresses, Error *error) {
    struct addrinfo *results = NULL;
    int failure = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &results);
    if (failure != 0)
        return error_set(error, "cannot resolve %s: %s", host, gai_strerror(failure));
    addresses->count = 0;
    for (const struct addrinfo *each = results; each && addresses->count < DIAL_MAX_ADDRESSES; each = each->ai_next) {
        DialAddress found = {0};
        if (!address_from_socket(each->ai_addr, &found.address))
            continue;
        if (each->ai_family == AF_INET6)
            found.scope = ((const struct sockaddr_in6 *)each->ai_addr)->sin6_scope_id;
        addresses->items[addresses->count++] = found;
    }
    freeaddrinfo(results);
    if (addresses->count == 0)
        return error_set(error, "%s has no address", host);
    return true;
}

static bool begin_connecting(int fd, const DialAddress *target, uint16_t port) {
    struct sockaddr_storage storage;
    socklen_t size = tcp_socket_address(&target->address, port, &storage);
    if (storage.ss_family == AF_INET6)
        ((struct sockaddr_in6 *)&storage)->sin6_scope_id = target->scope;
    if (connect(fd, (struct sockaddr *)&storage, size) == 0)
        return true;
    return errno == EINPROGRESS;
}

// For a socket that poll has reported. Sets errno to the cause if it has not connected.
static bool has_connected(int fd) {
    int failure = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure}) != 0)
        return false;
    errno = failure;
    return failure == 0;
}

static int open_attempt(const DialAddress *target, uint16_t port) {
    AUTO_CLOSE int fd = tcp_open(&target->address, SOCK_STREAM);
    if (fd < 0)
        return -1;
    if (!begin_connecting(fd, target, port))
        return -1;
    return descriptor_take(&fd);
}

static void start_attempt(Attempts *attempts, const DialAddress *target, uint16_t port) {
    int fd = open_attempt(target, port);
    if (fd < 0)
        attempts->failure = errno;
    else
        attempts->pending++;
    attempts->sockets[attempts->started++] = (struct pollfd){.fd = fd, .events = POLLOUT};
}

// Waits until some attempt ends, or the deadline. Takes out and returns one that has connected, or returns -1.
static int await_attempts(Attempts *attempts, int64_t deadline) {
    if (poll(attempts->sockets, attempts->started, clock_until(deadline)) <= 0)
        return -1;
    for (size_t i = 0; i < attempts->started; i++) {
        struct pollfd *attempt = &attempts->sockets[i];
        if (!attempt->revents)
            continue;
        if (has_connected(attempt->fd))
            return descriptor_take(&attempt->fd);
        attempts->failure = errno;
        attempts->pending--;
        descriptor_close(&attempt->fd);
    }
    return -1;
}

// Each round starts one more address. A round ends early when an attempt fails, so a refusal costs no time (RFC 8305).
int dial_connect(const DialAddresses *addresses, uint16_t port, DialTiming timing) {
    Attempts attempts = {.failure = ETIMEDOUT};
    int64_t deadline = clock_now_ms() + timing.timeout_ms;
    int64_t next_check = clock_now_ms() + CANCEL_CHECK_MS;
    int fd = -1;
    while (fd < 0 && clock_now_ms() < deadline) {
        if (attempts.started < addresses->count)
            start_attempt(&attempts, &addresses->items[attempts.started], port);
        bool has_more = attempts.started < addresses->count;
        if (attempts.pending == 0 && !has_more)
            break;
        int64_t round_end = has_more ? clock_now_ms() + timing.next_address_ms : deadline;
        if (timing.is_cancelled)
            round_end = MIN(round_end, next_check);
        if (attempts.pending > 0)
            fd = await_attempts(&attempts, round_end);
        if (fd >= 0 || !timing.is_cancelled || clock_now_ms() < next_check)
            continue;
        if (timing.is_cancelled(timing.context)) {
            attempts.failure = ECANCELED;
            break;
        }
        next_check = clock_now_ms() + CANCEL_CHECK_MS;
    }
    for (size_t i = 0; i < attempts.started; i++)
        descriptor_close(&attempts.sockets[i].fd);
    errno = attempts.failure;
    return fd;
}

bool dial_socket(int fd, const Address *address, uint16_t port, int64_t timeout_ms) {
    if (!begin_connecting(fd, &(DialAddress){.address = *address}, port))
        return false;
    if (!descriptor_wait(fd, POLLOUT, clock_now_ms() + timeout_ms))
        return false;
    return has_connected(fd);
}
