/* Reading a command's words into options and operands. */
#pragma once

#include "shell/command.h"

/* The command's own options and the shared ones that it takes, as a new array of const Option *. */
GPtrArray *options_of(const Command *command);

/* `words[0]` is the command's name. The call is to be cleared whether or not this succeeds. */
bool options_parse(Call *call, char **words, GError **error);
void options_clear(Call *call);

/* The last value given; "" for an option that takes none; nullptr if it was not given. */
const char *option_value(const Call *call, const char *name);

/* All values given, ended by nullptr; or nullptr. */
char **option_values(const Call *call, const char *name);

void option_set(Call *call, const char *name, const char *value);

/* These leave the result alone if the option was not given. */
bool option_integer(const Call *call, const char *name, int64_t min, int64_t max, int64_t *value,
                    GError **error);
bool option_duration(const Call *call, const char *name, int64_t *ns, GError **error);
bool option_choice(const Call *call, const char *name, const char *const *choices, int *index,
                   GError **error);
