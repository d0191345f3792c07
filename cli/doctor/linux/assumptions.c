// There are none to try: the tests run on the real kernel.
#include "cli/doctor/assumptions.h"

const Assumption platform_assumptions[] = {{0}};
const char platform_assumptions_script[] = "";
