/*
 * Linked into the static file only, with the linker's --wrap. That file brings its own C library,
 * and would crash in a module that was made for the machine's: a name service, a character set's
 * converter, libdebuginfod. So it loads none.
 */
#include <langinfo.h>
#include <locale.h>
#include <string.h>

void *__wrap_dlopen(const char *name, int mode);
void *__wrap___libc_dlopen_mode(const char *name, int mode);
char *__wrap_setlocale(int category, const char *name);
char *__real_setlocale(int category, const char *name);

void *__wrap_dlopen(const char *name, int mode)
{
    return nullptr;
}

/* glibc's way to its own modules. It has /etc/passwd built in, and passes over the others. */
void *__wrap___libc_dlopen_mode(const char *name, int mode)
{
    return nullptr;
}

/* Only UTF-8 and ASCII are built in, and without a converter GLib has no text for an errno. */
char *__wrap_setlocale(int category, const char *name)
{
    char *result = __real_setlocale(category, name);
    return name && strcmp(nl_langinfo(CODESET), "UTF-8") != 0 ? __real_setlocale(category, "C")
                                                              : result;
}
