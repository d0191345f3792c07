#include "helper/inside/ps/columns.h"

#include <inttypes.h>
#include <pwd.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/text.h"

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };

// Each defines the function that shows one field.
#define SHOW_NUMBER(name, value)                                                                                       \
    static char *show_##name(const Process *process) {                                                                 \
        return string_format("%" PRId64, (int64_t)(value));                                                            \
    }
#define SHOW_TEXT(field)                                                                                               \
    static char *show_##field(const Process *process) {                                                                \
        return string_copy(process->field);                                                                            \
    }

SHOW_NUMBER(pid, process->pid)
SHOW_NUMBER(parent, process->parent)
SHOW_NUMBER(group, process->group)
SHOW_NUMBER(foreground_group, process->foreground_group)
SHOW_NUMBER(uid, process->uid)
SHOW_NUMBER(gid, process->gid)
SHOW_NUMBER(nice, process->nice)
SHOW_NUMBER(priority, process->priority)
SHOW_NUMBER(virtual_size, process->virtual_bytes / 1024)
SHOW_NUMBER(resident_size, process->resident_bytes / 1024)
SHOW_NUMBER(zero, 0) // for what macOS's own ps always shows as 0
SHOW_TEXT(state)
SHOW_TEXT(name)
SHOW_TEXT(program)
SHOW_TEXT(command_line)

static char *show_user(const Process *process) {
    const struct passwd *user = getpwuid(process->uid);
    return user ? string_copy(user->pw_name) : show_uid(process);
}

static char *show_terminal(const Process *process) {
    return process->terminal < 0 ? string_copy("??") : string_format("ttys%03d", process->terminal);
}

static char *show_short_terminal(const Process *process) {
    return process->terminal < 0 ? string_copy("??") : string_format("s%03d", process->terminal);
}

static time_t start_time(const Process *process) {
    return (time_t)(process->started_us / 1000000);
}

static long age_in_seconds(const Process *process) {
    time_t age = time(NULL) - start_time(process);
    return age > 0 ? (long)age : 0;
}

static char *show_start(const Process *process) {
    char text[64] = "";
    const struct tm *when = localtime(&(time_t){start_time(process)});
    if (when)
        strftime(text, sizeof text, age_in_seconds(process) < DAY ? "%I:%M%p" : "%d%b%Y", when);
    return string_copy(text);
}

static char *show_full_start(const Process *process) {
    char text[64] = "";
    const struct tm *when = localtime(&(time_t){start_time(process)});
    if (when)
        strftime(text, sizeof text, "%a %b %e %H:%M:%S %Y", when);
    return string_copy(text);
}

static char *show_age(const Process *process) {
    long age = age_in_seconds(process);
    long hours = age % DAY / HOUR, minutes = age % HOUR / MINUTE, seconds = age % MINUTE;
    if (age >= DAY)
        return string_format("%02ld-%02ld:%02ld:%02ld", age / DAY, hours, minutes, seconds);
    if (age >= HOUR)
        return string_format("%02ld:%02ld:%02ld", hours, minutes, seconds);
    return string_format("%02ld:%02ld", minutes, seconds);
}

static char *show_cpu_time(const Process *process) {
    long hundredths = (long)(process->cpu_ms / 10);
    return string_format("%ld:%02ld.%02ld", hundredths / 100 / MINUTE, hundredths / 100 % MINUTE, hundredths % 100);
}

// Over the process's whole life, as on Linux.
static char *show_cpu_share(const Process *process) {
    return string_format("%.1f", (double)process->cpu_ms / 10 / (double)(age_in_seconds(process) + 1));
}

static char *show_memory_share(const Process *process) {
    double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return string_format("%.1f", 100 * (double)process->resident_bytes / memory);
}

static const Column columns[] = {
    {" pid ", "PID", 5, show_pid},
    {" ppid ", "PPID", 5, show_parent},
    {" pgid ", "PGID", 5, show_group},
    {" tpgid ", "TPGID", 5, show_foreground_group},
    {" sess ", "SESS", 6, show_zero},
    {" uid ruid ", "UID", 5, show_uid},
    {" gid rgid ", "GID", 5, show_gid},
    {" user ruser ", "USER", -4, show_user},
    {" stat state ", "STAT", -4, show_state},
    {" tty ", "TTY", -8, show_terminal},
    {" tt ", "TT", 5, show_short_terminal},
    {" nice ni ", "NI", 2, show_nice},
    {" pri ", "PRI", 3, show_priority},
    {" cpu ", "CPU", 3, show_zero},
    {" %cpu pcpu ", "%CPU", 5, show_cpu_share},
    {" %mem pmem ", "%MEM", 4, show_memory_share},
    {" vsz vsize ", "VSZ", 8, show_virtual_size},
    {" rss ", "RSS", 6, show_resident_size},
    {" time cputime ", "TIME", 9, show_cpu_time},
    {" etime ", "ELAPSED", 7, show_age},
    {" start ", "STARTED", -7, show_start},
    {" lstart ", "STARTED", -28, show_full_start},
    {" ucomm ", "UCOMM", -16, show_name},
    {" comm ", "COMM", -16, show_program},
    {" command cmd ", "COMMAND", -16, show_command_line},
    {" args ", "ARGS", -16, show_command_line},
};

const Column *column_find(const char *name, Error *error) {
    AUTO_FREE char *padded = string_format(" %s ", name);
    AUTO_BUFFER Buffer known = {0};
    for (const Column *column = columns; column < columns + COUNT_OF(columns); column++) {
        if (strstr(column->names, padded))
            return column;
        buffer_append(&known, column->names, strlen(column->names) - 1);
    }
    error_set(error, "there is no column '%s' here; there are:%s", name, buffer_text(&known));
    return NULL;
}
