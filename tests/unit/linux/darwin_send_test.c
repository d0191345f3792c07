// The macOS way of sending, against a real socket and a kernel that answers as XNU does.
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

static struct { int failure, buffer, mark, mark_while_waiting, waits; } kernel;

static ssize_t fake_sendmsg(int socket, const struct msghdr *message, int flags) {
    assert_true(fcntl(socket, F_GETFL) & O_NONBLOCK);
    errno = kernel.failure;
    return kernel.failure ? -1 : sendmsg(socket, message, flags);
}

static int fake_setsockopt(int socket, int level, int name, const void *value, socklen_t size) {
    assert_int_equal(name, SO_SNDLOWAT);
    kernel.mark = *(const int *)value;
    return 0;
}

#define sendmsg fake_sendmsg
#define setsockopt fake_setsockopt
#define platform_send darwin_send
#include "lib/base/darwin/send.c" // NOLINT(bugprone-suspicious-include)

// The first wait is cut short by a signal.
int select_as_poll(struct pollfd *watches, nfds_t count, int timeout_ms) {
    assert_in_range(timeout_ms, 0, SEND_WAIT_MS);
    kernel.mark_while_waiting = kernel.mark;
    errno = EINTR;
    return kernel.waits++ ? 1 : -1;
}

static ssize_t send_with(bool a_socket, int failure) {
    int ends[2], pipes[2];
    assert_true(descriptor_socket_pair(ends) && descriptor_pipe(pipes));
    kernel = (__typeof__(kernel)){failure};
    getsockopt(ends[1], SOL_SOCKET, SO_RCVBUF, &kernel.buffer, &(socklen_t){sizeof kernel.buffer});
    int fds[] = {pipes[0], a_socket ? ends[1] : pipes[1]};
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof fds)];
    } rights = {.header = {.cmsg_len = CMSG_LEN(sizeof fds), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&rights.header), fds, sizeof fds);
    struct msghdr message = {
        .msg_iov = &(struct iovec){"x", 1}, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    ssize_t count = darwin_send(ends[0], &message);
    assert_false(fcntl(ends[0], F_GETFL) & O_NONBLOCK);
    for (int i = 0; i < 2; i++) {
        descriptor_close(&ends[i]);
        descriptor_close(&pipes[i]);
    }
    return count;
}

static void a_socket_is_held_until_it_has_been_read_and_a_pipe_is_not(void **state) {
    assert_int_equal(send_with(true, 0), 1);
    assert_int_equal(kernel.waits, 2);
    assert_int_equal(kernel.mark_while_waiting, kernel.buffer);
    assert_int_equal(kernel.mark, 1);
    assert_int_equal(send_with(false, 0), 1);
    assert_int_equal(kernel.waits, 0);
}

static void a_full_buffer_and_a_peer_that_has_gone_fail_as_on_linux(void **state) {
    const int causes[][2] = {{EMSGSIZE, EAGAIN}, {EAGAIN, EAGAIN}, {ENOTCONN, EPIPE}, {EBADF, EBADF}};
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        assert_int_equal(send_with(true, causes[i][0]), -1);
        assert_int_equal(errno, causes[i][1]);
        assert_int_equal(kernel.waits, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_socket_is_held_until_it_has_been_read_and_a_pipe_is_not),
        cmocka_unit_test(a_full_buffer_and_a_peer_that_has_gone_fail_as_on_linux),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
