/* What one of a target's file descriptors refers to. */
#pragma once

#include <sys/types.h>
#include <termios.h>

typedef enum {
    DESCRIPTOR_UNKNOWN,
    DESCRIPTOR_FILE,
    DESCRIPTOR_PIPE,
    DESCRIPTOR_SOCKET,
    DESCRIPTOR_ENDLESS, /* /dev/zero, /dev/urandom and their kin, which fill any read */
    DESCRIPTOR_TERMINAL,
} DescriptorKind;

DescriptorKind descriptor_kind(pid_t tid, int fd);
/* Reads the start of /proc/TID/fdinfo/FD into `buffer` as a string. */
bool descriptor_read_info(pid_t tid, int fd, char *buffer, size_t size);
bool descriptor_blocks(pid_t tid, int fd);
bool descriptor_terminal_modes(pid_t pid, int fd, struct termios *modes);

typedef struct {
    bool is_stream, has_receive_timeout, has_send_timeout;
    int low_water_bytes; /* SO_RCVLOWAT */
} SocketOptions;

/* If the socket cannot be queried, every option has the value that makes a stop most harmful. */
SocketOptions descriptor_read_socket_options(pid_t pid, int fd);
