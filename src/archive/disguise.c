#include "archive/disguise.h"

#include "arch/abi.h"
#include "base/notice.h"
#include "base/state.h"
#include "base/text.h"
#include "perf/event.h"
#include "proc/sockets.h"
#include "query/system.h"
#include "store/metric.h"
#include "store/schema.h"
#include "wait/kind.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <string.h>

#define PLAIN_DISGUISE(what, prefix)                                                               \
    char *disguise_##what(Pseudonyms *pseudonyms, const char *text)                                \
    {                                                                                              \
        return g_strdup(pseudonym_for(pseudonyms, prefix, text));                                  \
    }

PLAIN_DISGUISE(mark, "mark_")
PLAIN_DISGUISE(process, "process_")
PLAIN_DISGUISE(command, "command_")
PLAIN_DISGUISE(thread, "thread_")
PLAIN_DISGUISE(variable, "var_")
PLAIN_DISGUISE(host, "host_")

static const char *last_name(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* Reports show now the whole path and now its last name, so the folder has its own pseudonym. */
static char *in_disguised_folder(Pseudonyms *pseudonyms, const char *path, const char *name)
{
    if (last_name(path) == path)
        return g_strdup(name);
    g_autofree char *folder = g_strndup(path, (size_t)(last_name(path) - 1 - path));
    return g_strconcat(pseudonym_for(pseudonyms, "dir_", folder), "/", name, nullptr);
}

char *disguise_file(Pseudonyms *pseudonyms, const char *text)
{
    return in_disguised_folder(pseudonyms, text,
                               pseudonym_for(pseudonyms, "file_", last_name(text)));
}

char *disguise_module(Pseudonyms *pseudonyms, const char *text)
{
    static const char well_known[] = "^(lib(c|m|pthread|stdc\\+\\+|gcc_s|aio|uring)|ld-linux(-x86-"
                                     "64|-aarch64)?)\\.so(\\.\\d\\d?){1,3}\\z";
    const char *name = last_name(text);
    if (!IS_AMONG(name, "[vdso]", "[anonymous]", "[unknown]") &&
        !g_regex_match_simple(well_known, name, G_REGEX_RAW, 0))
        name = pseudonym_for(pseudonyms,
                             code_owner(name, "") != CODE_OWN ? "libc-module_" : "module_", name);
    return in_disguised_folder(pseudonyms, text, name);
}

/* Asked of dwell's own C library, since the target's may be the user's under that name. */
static bool is_in_c_library(const char *name)
{
    static void *library;
    static bool has_tried;
    if (!has_tried && !(library = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD)))
        notice("a static dwell cannot tell the C library's names, and disguises those too");
    has_tried = true;
    return (library && dlsym(library, name)) ||
           IS_AMONG(name, "_start", "start_thread", "clone3", "__clone3", "__libc_start_call_main",
                    "futex_wait", "__lll_lock_wait", "__futex_abstimed_wait_common",
                    "__futex_abstimed_wait_common64", "__pthread_cond_wait_common", "_int_malloc",
                    "_int_free");
}

char *disguise_function(Pseudonyms *pseudonyms, const char *name, const char *module)
{
    bool is_label = IS_AMONG(name, INCOMPLETE_NAME, SIGNAL_HANDLER_NAME, "[not stopped]",
                             "[no access]", "[queued]", "[in the kernel]", "[not sampled]",
                             "[no user stack]", "[kernel worker]");
    CodeOwner owner = code_owner(last_name(module), name);
    if (is_label || (owner == CODE_SYSTEM && is_in_c_library(name)))
        return g_strdup(name);
    const char *prefix = g_str_has_suffix(name, "_[k]") && !*module ? "kernel_"
                         : owner == CODE_SYSTEM                     ? SYSTEM_PSEUDONYM
                         : owner == CODE_RUNTIME                    ? RUNTIME_PSEUDONYM
                         : is_lock_function_name(name)              ? "lock_"
                                                                    : "fn_";
    return g_strdup(pseudonym_for(pseudonyms, prefix, name));
}

static bool is_call_of(const Abi *abi, const char *name)
{
    return g_strcmp0(abi_find_syscall(abi, name), name) == 0;
}

char *disguise_syscall(Pseudonyms *pseudonyms, const char *text)
{
    bool is_public = is_call_of(&abi_native, text) || is_call_of(&abi_compat, text) ||
                     IS_AMONG(text, "", "send", "recv") ||
                     g_regex_match_simple("^syscall_\\d{1,10}\\z", text, G_REGEX_RAW, 0);
    return g_strdup(is_public ? text : pseudonym_for(pseudonyms, "call_", text));
}

char *disguise_role(Pseudonyms *pseudonyms, const char *text)
{
    return g_strdup(role_names[role_from_name(text)]);
}

char *disguise_metric_kind(Pseudonyms *pseudonyms, const char *text)
{
    return g_strdup(g_strv_contains(metric_kind_names, text) ? text : "");
}

/* A tracepoint may be one that the user has defined and named. */
char *disguise_event(Pseudonyms *pseudonyms, const char *text)
{
    return g_strdup(event_is_common(text) || IS_AMONG(text, "", "syscalls", "signals")
                        ? text
                        : pseudonym_for(pseudonyms, "event_", text));
}

char *disguise_kind(Pseudonyms *pseudonyms, const char *text)
{
    return g_strdup(wait_kind_name(wait_kind_from_name(text)));
}

char *disguise_object(Pseudonyms *pseudonyms, const char *text)
{
    /* The first that fits. What follows it is private. */
    static const struct {
        const char *start, *prefix;
    } sorts[] = {{SOCKET_FROM_CLIENT "s on ", "port_"},
                 {SOCKET_FROM_CLIENT " on ", "port_"},
                 {SOCKET_FROM_CLIENT " ", "peer_"},
                 {SOCKET_FROM_CLIENT, "peer_"},
                 {"pipe with child ", "command_"},
                 {"pipe with ", "command_"},
                 {"child ", "command_"},
                 {"anon_inode:", "object_"},
                 {"/dev/pts/", "terminal_"},
                 {"/dev/tty", "terminal_"}};
    if (IS_AMONG(text, "pipe", "socket", "unix socket", "any child", "anon_inode:[eventfd]",
                 "anon_inode:[eventpoll]", "anon_inode:[timerfd]", "anon_inode:[signalfd]",
                 "anon_inode:inotify"))
        return g_strdup(text);
    for (size_t i = 0; i < G_N_ELEMENTS(sorts); i++)
        if (g_str_has_prefix(text, sorts[i].start))
            return g_strconcat(
                sorts[i].start,
                pseudonym_for(pseudonyms, sorts[i].prefix, text + strlen(sorts[i].start)), nullptr);
    return g_strdup(pseudonym_for(pseudonyms,
                                  *text == '/'        ? "path_"
                                  : strchr(text, ':') ? "peer_"
                                                      : "object_",
                                  text));
}

/* A kernel's release may end in the name of whoever built it. */
char *disguise_version(Pseudonyms *pseudonyms, const char *text)
{
    return g_strndup(text, strspn(text, "0123456789."));
}

char *disguise_machine(Pseudonyms *pseudonyms, const char *text)
{
    return g_strdup(IS_AMONG(text, "x86_64", "i686", "aarch64") ? text : "");
}
