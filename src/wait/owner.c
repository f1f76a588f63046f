/* The layouts are glibc's, from sysdeps/nptl/bits and the processors' own, which agree. */
#include "wait/owner.h"

#include <linux/futex.h>
#include <stdlib.h>

bool futex_owner_may_change(const FutexRole *role)
{
    return role->is_glibc &&
           (role->kind == WAIT_MUTEX || role->kind == WAIT_RWLOCK || role->kind == WAIT_STDIO);
}

static pid_t stdio_owner(const FutexRole *role, const Abi *abi, const LockWords *words,
                         Space *space)
{
    uint64_t thread = 0; /* a pthread_t */
    pid_t tid = 0;
    memcpy(&thread, &words->word[2], abi->word_size);
    return thread && role->tid_offset &&
                   space_read(space, thread + role->tid_offset, &tid, sizeof tid)
               ? tid
               : 0;
}

pid_t futex_owner(const FutexRole *role, const Abi *abi, const Syscall *call,
                  const LockWords *words, Space *space)
{
    const uint32_t *word = words->word;
    if (!role->is_glibc)
        return 0;
    switch (role->kind) {
    case WAIT_MUTEX: /* a robust or priority-inheriting one keeps its owner in the futex word */
        return (pid_t)((word[0] & FUTEX_WAITERS ? word[0]
                        : word[0]               ? word[2]
                                                : 0) &
                       FUTEX_TID_MASK);
    case WAIT_RWLOCK: /* the writer is at +24, and the two futexes at +8 and +12 */
        return abi == &abi_native ? (pid_t)(word[call->args[0] % 8 ? 3 : 4] & FUTEX_TID_MASK) : 0;
    case WAIT_JOIN:
        return (pid_t)(call->args[2] & FUTEX_TID_MASK);
    case WAIT_STDIO:
        return stdio_owner(role, abi, words, space);
    default:
        return 0;
    }
}

/* "1: FLOCK ADVISORY WRITE 41 fe:01:77 0 EOF", and below it its waiters, each with "->". */
pid_t file_lock_owner(const char *locks, pid_t waiter, uint64_t inode)
{
    static GRegex *pattern;
    if (!pattern)
        pattern = g_regex_new("^\\d+: +(->)? *\\w+ +\\w+ +\\w+ +(-?\\d+) \\w+:\\w+:(\\d+) ",
                              G_REGEX_MULTILINE | G_REGEX_RAW, 0, nullptr);
    g_autoptr(GMatchInfo) match = nullptr;
    pid_t holder = 0;
    for (g_regex_match(pattern, locks, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, nullptr)) {
        g_auto(GStrv) parts = g_match_info_fetch_all(match);
        pid_t pid = (pid_t)strtol(parts[2], nullptr, 10); /* -1 for a lock of an open file's */
        if (!*parts[1])
            holder = MAX(pid, 0);
        else if ((pid == waiter || pid < 0) && strtoull(parts[3], nullptr, 10) == inode)
            return holder;
    }
    return 0;
}
