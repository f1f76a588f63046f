#include "trace/setuid.h"

#include "base/fd.h"
#include "proc/access.h"

#include <elf.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

/* An exec clears every other register. */
static bool is_at_entry(const Machine *machine)
{
    const Abi *abi = machine_abi(machine);
    for (unsigned number = 0; number < abi->pc; number++)
        if (number != abi->sp && machine_register(machine, number))
            return false;
    return abi == &abi_native;
}

static bool grants_privilege(const char *path, struct stat *file)
{
    return stat(path, file) == 0 && (file->st_mode & (S_ISUID | S_ISGID) ||
                                     getxattr(path, "security.capability", nullptr, 0) > 0);
}

static uint64_t read_auxiliary_value(pid_t tid, uint64_t type)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/auxv", tid), *bytes = nullptr;
    size_t size = 0;
    g_file_get_contents(path, &bytes, &size, nullptr);
    const Elf64_auxv_t *entries = (const Elf64_auxv_t *)bytes;
    for (size_t i = 0; i < size / sizeof *entries; i++)
        if (entries[i].a_type == type)
            return entries[i].a_un.a_val;
    return 0;
}

/* The second exec must not fail or find another file, as it would for a script or an fexecve. */
static bool names_file(const Tracee *tracee, uint64_t name_address, const struct stat *expected)
{
    char name[PATH_MAX] = {};
    memory_read(tracee->memory, tracee->tid, name_address, name, sizeof name - 1);
    g_autofree char *path =
        g_strdup_printf("/proc/%d/%s/%s", tracee->tid, *name == '/' ? "root" : "cwd", name);
    struct stat file;
    return !g_str_has_prefix(name, "/dev/fd/") && stat(path, &file) == 0 &&
           stat_is_same_file(&file, expected);
}

/* The address after a system call instruction in the vDSO; 0 if there is none. */
static uint64_t find_syscall_instruction(const Tracee *tracee)
{
    static const uint8_t instruction[] = SYSCALL_INSTRUCTION;
    uint8_t code[8192];
    uint64_t vdso = read_auxiliary_value(tracee->tid, AT_SYSINFO_EHDR);
    size_t size = vdso ? memory_read(tracee->memory, tracee->tid, vdso, code, sizeof code) : 0;
    for (size_t end = sizeof instruction; end <= size; end += SYSCALL_INSTRUCTION_ALIGNMENT)
        if (memcmp(code + end - sizeof instruction, instruction, sizeof instruction) == 0)
            return vdso + end;
    return 0;
}

bool setuid_repeat_exec(const Tracee *tracee)
{
    if (!tracee->memory || !is_at_entry(&tracee->machine) || access_is_privileged())
        return false;
    g_autofree char *executable = g_strdup_printf("/proc/%d/exe", tracee->tid);
    struct stat file;
    if (!grants_privilege(executable, &file))
        return false;
    /* The new stack holds argc, then argv and the environment, each with a null pointer last. */
    uint64_t sp = machine_sp(&tracee->machine), argc = 0;
    uint64_t name = read_auxiliary_value(tracee->tid, AT_EXECFN);
    uint64_t pc = find_syscall_instruction(tracee);
    if (!pc || !names_file(tracee, name, &file) ||
        memory_read(tracee->memory, tracee->tid, sp, &argc, sizeof argc) != sizeof argc)
        return false;
    Machine machine = tracee->machine;
    machine_set_pc(&machine, pc);
    uint64_t argv = sp + sizeof argc, environment = argv + (argc + 1) * sizeof argv;
    machine_reissue(&machine, &(Syscall){SYS_execve, {name, argv, environment}});
    return machine_write(tracee->tid, &machine);
}
