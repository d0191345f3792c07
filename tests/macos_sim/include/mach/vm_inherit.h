#pragma once

enum { VM_INHERIT_SHARE = 0, VM_INHERIT_COPY = 1 };
