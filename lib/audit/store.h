// The log's folder. Each file is named after its first record, so that the names sort in the order of the chain.
#pragma once

#include <stdint.h>

#include "lib/base/list.h"

enum { STORE_NAME_SIZE = 40 };

void store_file_name(uint64_t first_sequence, char name[STORE_NAME_SIZE]);
uint64_t store_first_sequence(const char *name);
// The log's files in order, from the name `from` on. Other files are passed over.
bool store_list(int folder, const char *from, StringList *names, Error *error);
// For reading. Only a regular file, and never through a link.
int store_open(int folder, const char *name, Error *error);
