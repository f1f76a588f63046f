#include "query/system.h"

#include <glib.h>
#include <string.h>

static bool has_any_prefix(const char *text, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(text, *prefixes))
        prefixes++;
    return *prefixes != nullptr;
}

static const char *const system_modules[] = {
    "libc.so",  "libc-",   "libpthread", "libstdc++", "libc++",   "libgcc_s.", "libm.so", "libz.so",
    "ld-linux", "ld-musl", "[vdso]",     "libaio.",   "liburing", "[jvm]",     nullptr};
/* Standard libraries that are inlined or linked in. */
static const char *const system_names[] = {"std::",      "<std::",      "core::",   "<core::",
                                           "__gthread_", "__gnu_cxx::", "runtime.", "pthread_",
                                           "__lll_",     "__futex_",    nullptr};

static const char *const jvm_modules[] = {"libjvm.so", "libjava.so", "libjli.so",    "libnio.so",
                                          "libnet.so", "libzip.so",  "libjimage.so", nullptr};
static const char *const java_packages[] = {"java.", "javax.", "jdk.", "sun.", nullptr};
static const char *const jvm_waiting[] = {"os::",
                                          "Monitor::",
                                          "Platform",
                                          "PosixSemaphore",
                                          "Parker::",
                                          "Unsafe_",
                                          "JVM_",
                                          "ObjectMonitor::",
                                          "ObjectSynchronizer::",
                                          "java.lang.Object.wait",
                                          "sun.misc.Unsafe",
                                          "jdk.internal.misc.Unsafe",
                                          "java.util.concurrent.locks.",
                                          "java.util.concurrent.ForkJoinPool.managedBlock",
                                          "java.util.concurrent.ForkJoinPool.unmanagedBlock",
                                          nullptr};

/* The interpreter, and the standard library's extension modules by their usual names. */
static bool is_python_itself(const char *module)
{
    static const char *const interpreters[] = {"python3", "libpython", nullptr};
    static const char *const extensions[] = {"_asyncio.", "_bz2.",
                                             "_ctypes.",  "_datetime.",
                                             "_decimal.", "_hashlib.",
                                             "_heapq.",   "_json.",
                                             "_lzma.",    "_multiprocessing.",
                                             "_pickle.",  "_posixsubprocess.",
                                             "_queue.",   "_random.",
                                             "_socket.",  "_sqlite3.",
                                             "_ssl.",     "_struct.",
                                             "array.",    "binascii.",
                                             "fcntl.",    "math.",
                                             "mmap.",     "readline.",
                                             "select.",   "zlib.",
                                             nullptr};
    return has_any_prefix(module, interpreters) ||
           (strstr(module, ".cpython-3") && has_any_prefix(module, extensions));
}

CodeOwner code_owner(const char *module, const char *function)
{
    if (g_str_has_prefix(function, RUNTIME_PSEUDONYM))
        return CODE_RUNTIME;
    if (strcmp(module, "[python]") == 0)
        return CODE_OWN;
    if (strcmp(module, "[python library]") == 0)
        return CODE_RUNTIME;
    bool is_java = strcmp(module, "[java]") == 0;
    if (is_java && strstr(function, "$$Lambda"))
        return CODE_SYSTEM;
    if (is_java ? has_any_prefix(function, java_packages) : has_any_prefix(module, jvm_modules))
        return has_any_prefix(function, jvm_waiting) ? CODE_SYSTEM : CODE_RUNTIME;
    bool is_system = has_any_prefix(module, system_modules) || is_python_itself(module) ||
                     (!is_java && has_any_prefix(function, system_names)) ||
                     strcmp(function, "_start") == 0;
    return is_system ? CODE_SYSTEM : CODE_OWN;
}

bool is_standard_template(const char *function, const char *file)
{
    return function[strcspn(function, ":<")] == '<' && strstr(file, "/include/c++/");
}

bool is_lock_function_name(const char *function)
{
    static GRegex *pattern;
    pattern =
        pattern
            ?: g_regex_new(
                   "^[^<(]*((?<![A-Za-z])lock|Lock)(?!ed|less|[Ff]ree)(?![^<(]*(::|\\.[^0-9]*$))",
                   G_REGEX_RAW, 0, nullptr);
    return g_regex_match(pattern, function, 0, nullptr);
}
