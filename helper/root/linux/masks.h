// Masks as mounts. A hidden path gets an empty file or folder on top that nobody may open. A protected one gets a
// read-only clone of itself. A pinned one becomes a mount point, which the kernel will not rename or remove.
#pragma once

#include "lib/proto/plan.h"

// Inside. The agent may be running, and changing these paths. One that does not exist is passed over.
bool masks_mount(const Masks *masks, Error *error);
