/*
 * The collector process. It has a process group of its own and no terminal files, so that nothing
 * done to the front can leave a thread of the target stopped: it lets go, closes the file, exits.
 */
#pragma once

#include "collect/launch.h"

/*
 * Runs in a fresh fork of the front, which is at the other end of `socket`. `launch` may be
 * nullptr.
 */
void collector_run(int socket, pid_t front, const Launch *launch);
