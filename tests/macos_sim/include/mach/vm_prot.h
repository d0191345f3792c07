#pragma once

enum { VM_PROT_WRITE = 2 };
