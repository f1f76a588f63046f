/* Step 3 of look.h: a runnable thread is asked to stop, and its sample is owed until it has. */
#pragma once

#include "sample/looker.h"

/* A dry run, so that the stop which will probably follow finds the caches warm. */
void runnable_rehearse(Looker *looker, Watched *thread);

void runnable_sample(Looker *looker, Watched *thread);

/* In its place, for a thread that is spared. */
void runnable_leave_to_kernel(Looker *looker, Watched *thread);

/* Samples, repairs and lets go every thread that has stopped. */
void runnable_serve_stops(Looker *looker);
/* The same, for any long loop of the sampler's. It costs nothing while no stop is awaited. */
void runnable_serve_active_holds(Looker *looker);

/* Answers for a thread that owes a sample, if it has blocked instead; or in any case, if told. */
void runnable_chase(Looker *looker, Watched *thread, bool give_up);

/* The number of samples that wait for a stop. */
unsigned runnable_count_owed();
/* The start of the time that they answer for; `otherwise_ns` if there are none. */
int64_t runnable_owed_from(int64_t otherwise_ns);
