/* How promptly the sampler gets a CPU. For the sampler thread only. */
#pragma once

/*
 * Urgent is the lowest real-time priority, where that is allowed: a stopped thread should not wait
 * for the sampler's turn. Between ticks it is for a crowded machine only, because a real-time
 * thread wakes on its last CPU and pushes the target off it, even when another is idle.
 */
void priority_set_urgent(bool is_urgent);

/*
 * With every CPU taken, a stopped thread waits until the sampler has had its turn. For threads with
 * this nice value or a lower one, that takes hundreds of milliseconds. INT_MIN if there are none.
 */
int priority_get_outranking_nice();
