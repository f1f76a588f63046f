/* Copying as little of a thread's stack as unwinding needs. */
#pragma once

#include "sample/roster.h"

/* Room for a CaptureRecord with all its stack bytes. */
constexpr size_t CAPTURE_BUFFER_SIZE =
    sizeof(CaptureRecord) + (size_t)PART_COUNT * MAX_STACK_COPY + MAX_KERNEL_STACK_TEXT;

/* Fills in the capture's parts and bytes. Quick enough for a thread that is held. */
void copy_stack(Watched *thread, uint64_t sp, CaptureRecord *capture);

/*
 * Copies what the last samples have needed, before sp is known. copy_stack keeps it if it will do.
 */
void copy_stack_ahead(Watched *thread, CaptureRecord *capture);

/* Reads the maps again if a copy has missed them. Slow: no thread may be held. */
void copy_refresh_maps(Watched *thread, int64_t now_ns);
