#include "cli/ssh/prompt.h"

#include <fcntl.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/platform.h"
#include "lib/base/text.h"

enum { ANSWER_MAX_BYTES = 4096 };

static int open_terminal(void) {
    AUTO_CLOSE int fd = open("/dev/tty", O_RDWR | O_CLOEXEC);
    return fd >= 0 && tcgetpgrp(fd) == getpgrp() ? descriptor_take(&fd) : -1;
}

bool prompt_is_possible(void) {
    AUTO_CLOSE int fd = open_terminal();
    return fd >= 0;
}

static bool read_line(int terminal, Buffer *answer) {
    while (answer->length < ANSWER_MAX_BYTES) {
        // This program ignores Ctrl-C. Its parent does not, and hangs up standard input by dying.
        struct pollfd watches[] = {{terminal, POLLIN}, {STDIN_FILENO, 0}};
        char key = 0;
        if (platform_poll(watches, COUNT_OF(watches), -1) < 0 || watches[1].revents || read(terminal, &key, 1) != 1)
            return false;
        if (key == '\n')
            return true;
        buffer_append(answer, &key, 1);
    }
    return false;
}

bool prompt_ask(const char *question, bool shows_answer, Buffer *answer) {
    AUTO_CLOSE int terminal = open_terminal();
    struct termios saved;
    if (terminal < 0 || tcgetattr(terminal, &saved) != 0)
        return false;
    struct termios modes = saved;
    modes.c_lflag = (modes.c_lflag & ~(tcflag_t)ECHO) | ICANON | (shows_answer ? ECHO : ECHONL);
    tcsetattr(terminal, TCSAFLUSH, &modes);
    AUTO_LIST StringList lines = {0};
    list_split(&lines, question, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_FREE char *safe = text_escape(lines.items[i]);
        dprintf(terminal, "%s%s", i ? "\n" : "", safe);
    }
    bool answered = read_line(terminal, answer);
    tcsetattr(terminal, TCSANOW, &saved);
    return answered;
}
