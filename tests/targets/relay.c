/* A ring of threads that pass a baton on, and finish their turns while the next one begins its own.
 */
#include "target.h"

#include <semaphore.h>

enum { RUNNERS = 64 };

static sem_t batons[RUNNERS];

NOINLINE static void carry(void)
{
    spin_ns(40 * US);
    KEEP_FRAME();
}

NOINLINE static void run_out(void)
{
    spin_ns(20 * US);
    KEEP_FRAME();
}

static void *runner(void *own)
{
    sem_t *next = &batons[((sem_t *)own - batons + 1) % RUNNERS];
    for (;;) {
        sem_wait(own);
        carry();
        sem_post(next);
        run_out();
    }
    return NULL;
}

int main(void)
{
    for (int i = 0; i < RUNNERS; i++)
        sem_init(&batons[i], 0, i == 0);
    for (int i = 0; i < RUNNERS; i++)
        start_thread_named("runner", runner, &batons[i]);
    obey(NULL);
}
