#include "cli/doctor/report.h"

const SystemFact platform_facts[] = {
    {"os", {"sed", "-n", "s/^PRETTY_NAME=\"*\\([^\"]*\\).*/\\1/p", "/etc/os-release"}},
    {"libc", {"getconf", "GNU_LIBC_VERSION"}},
    {"git", {"git", "--version"}},
    {0},
};
