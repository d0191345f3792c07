#include "lib/proto/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/process.h"
#include "lib/proto/seed_files.h"
#include "tests/unit/unit.h"

static void fields_and_descriptors_cross_a_socket(void **state) {
    int ends[2];
    assert_true(descriptor_socket_pair(ends));
    AUTO_CLOSE int root = open("/", O_RDONLY | O_CLOEXEC);
    AUTO_MESSAGE Message sent = {.type = 7};
    AUTO_MESSAGE Message received = {0};
    wire_put_number(&sent, UINT64_MAX);
    wire_put_text(&sent, "a\nb");
    wire_put_descriptor(&sent, root);
    Error error = {0};
    assert_true(wire_send(ends[0], &sent, &error) && wire_receive(ends[1], &received, NO_DEADLINE, &error));
    assert_int_equal(received.type, 7);
    assert_true(wire_get_number(&received, UINT64_MAX) == UINT64_MAX);
    assert_string_equal(wire_get_text(&received), "a\nb");
    assert_false(wire_finish(&received, &error));
    struct stat status;
    assert_int_equal(fstat(wire_get_descriptor(&received), &status), 0);
    assert_true(S_ISDIR(status.st_mode) && wire_finish(&received, &error));
    close(ends[0]);
    close(ends[1]);
}

// On macOS, each socket that is freed sets off a collection of those in flight.
static bool read_from_passed_socket_late(int channel) {
    for (int turn = 0, others[2]; turn < 20 && descriptor_socket_pair(others); turn++) {
        close(others[0]);
        close(others[1]);
        clock_sleep_ms(5);
    }
    AUTO_MESSAGE Message message = {0};
    return wire_receive(channel, &message, NO_DEADLINE, &(Error){0}) &&
           read(wire_get_descriptor(&message), &(char){0}, 1) == 1;
}

static void a_socket_that_its_sender_has_closed_still_works(void **state) {
    int channel[2], passed[2];
    assert_true(descriptor_socket_pair(channel));
    pid_t reader = fork();
    if (reader == 0)
        _exit(close(channel[0]) != 0 || !read_from_passed_socket_late(channel[1]));
    assert_true(descriptor_socket_pair(passed) && descriptor_write_all(passed[0], "x", 1));
    Message message = {.type = 7};
    wire_put_descriptor(&message, passed[1]);
    close(passed[1]);
    assert_true(wire_send(channel[0], &message, &(Error){0}));
    wire_free(&message);
    assert_int_equal(process_wait(reader), 0);
    close(passed[0]);
    close(channel[0]);
    close(channel[1]);
}

static void a_field_out_of_bounds_spoils_the_message(void **state) {
    for (int fault = 0; fault < 4; fault++) {
        AUTO_MESSAGE Message message = {0};
        char small[3];
        wire_put_bytes(&message, fault == 0 ? "a\0b" : "abc", fault == 1 ? 3 : 4);
        if (fault == 2)
            wire_copy_text(&message, small, sizeof small);
        else if (fault == 3)
            assert_int_equal(wire_get_number(&message, 3), 0);
        else
            assert_string_equal(wire_get_text(&message), "");
        assert_false(wire_finish(&message, &(Error){0}));
    }
}

static void a_count_with_nothing_behind_it_costs_no_memory(void **state) {
    AUTO_MESSAGE Message message = {0};
    AUTO(seed_files_free) SeedFiles seed_files = {0};
    wire_put_list(&message, &(StringList){0});
    wire_put_number(&message, SEED_FILES_MAX_FILES);
    seed_files_get(&message, &seed_files);
    assert_true(message.malformed);
    assert_in_range(seed_files.count, 0, 1);
}

static void a_failure_keeps_its_code_and_words(void **state) {
    int ends[2];
    assert_true(descriptor_socket_pair(ends));
    AUTO_MESSAGE Message reply = {0};
    Error error = {0};
    assert_true(wire_reply(ends[0], &reply, &(Error){ENOTSUP, "no idmap"}));
    assert_false(wire_await(ends[1], &reply, NO_DEADLINE, &error));
    assert_int_equal(error.code, ENOTSUP);
    assert_string_equal(error.message, "no idmap");
    close(ends[0]);
    assert_false(wire_await(ends[1], &reply, NO_DEADLINE, &error));
    assert_int_equal(error.code, EPIPE);
    close(ends[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_and_descriptors_cross_a_socket),
        cmocka_unit_test(a_socket_that_its_sender_has_closed_still_works),
        cmocka_unit_test(a_field_out_of_bounds_spoils_the_message),
        cmocka_unit_test(a_count_with_nothing_behind_it_costs_no_memory),
        cmocka_unit_test(a_failure_keeps_its_code_and_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
