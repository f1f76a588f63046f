/*
 * A process's memory, through /proc/PID/mem. Unlike process_vm_readv, that file fails on a
 * userfaultfd page instead of waiting for it, and shows an exec by running dry.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

typedef struct {
    int fd;
    unsigned generation; /* goes up when the process is found to have exec'd */
} Memory;

#define MEMORY_INIT ((Memory){.fd = -1})

/* Reads through the live thread `tid`, and returns how many bytes could be had. */
size_t memory_read(Memory *memory, pid_t tid, uint64_t address, void *buffer, size_t size);
void memory_close(Memory *memory);
