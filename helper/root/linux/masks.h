// Masks as mounts. A hidden path gets an empty file or folder on top that nobody may open. A protected one gets a
// read-only clone of itself. A pinned one becomes a mount point, which the kernel will not rename or remove.
#pragma once

#include "lib/proto/plan.h"

// Inside. An agent may be running, and changing these paths. Each mask stands alone, so their order does not matter.
bool masks_mount(const Masks *masks, bool may_be_missing, Error *error);
