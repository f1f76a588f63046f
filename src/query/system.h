/* Telling system and standard libraries from the code that the user can change. */
#pragma once

typedef enum {
    CODE_SYSTEM,  /* the C library and its like, and a runtime's means of waiting */
    CODE_RUNTIME, /* the rest of a runtime and its library, which says what a thread of its own does
                   */
    CODE_OWN,
} CodeOwner;

/* By the names of its file and of itself. */
CodeOwner code_owner(const char *module, const char *function);

/* Given a lambda, a template has no linker's name, and its own does not say that it is in std. */
bool is_standard_template(const char *function, const char *file);

/* How a redacted experiment marks a system library's function, and a runtime's. */
#define SYSTEM_PSEUDONYM "std::fn_"
#define RUNTIME_PSEUDONYM "runtime::fn_"

/* Whether its name, apart from its class's, has the word "lock" in it. */
bool is_lock_function_name(const char *function);
