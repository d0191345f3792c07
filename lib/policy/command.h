// A key whose value is a program and its arguments.
#pragma once

#include "lib/policy/policy.h"

// Checks a policy's list of words, and stores it in the setting's text.
bool command_setting_read(const json_t *value, Setting *setting, Error *error);
// Whether it names a program. One that is unset or [] does not.
bool command_setting_is_set(const Setting *setting);
void command_setting_words(const Setting *setting, StringList *words);
