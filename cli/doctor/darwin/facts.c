#include "cli/doctor/report.h"

// git is not among them, since without the developer tools it would offer to install them.
const SystemFact platform_facts[] = {
    {"os", {"sw_vers", "-productVersion"}},
    {"os_build", {"sw_vers", "-buildVersion"}},
    {"rosetta", {"sysctl", "-n", "sysctl.proc_translated"}},
    {"sip", {"csrutil", "status"}},
    {"developer_tools", {"xcode-select", "-p"}},
    {0},
};
