#pragma once

enum { SRUN = 2, SSTOP = 4 };
