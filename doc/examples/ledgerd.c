/*
 * A small server with a real problem: it has eight workers and gets almost nothing done, though
 * the machine is nearly idle. scripts/demo shows why. It runs for the seconds given, or for 60.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { WORKERS = 8, SPARE_THREADS = 30, PAGE_BYTES = 1 << 16 };

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t pool_ready = PTHREAD_COND_INITIALIZER;
static _Atomic long entries_posted;
static volatile uint32_t balance;

__attribute__((noinline)) static uint32_t checksum(uint32_t sum)
{
    for (uint32_t i = 0; i < PAGE_BYTES; i++)
        sum = (sum << 5) + sum + i;
    return sum;
}

__attribute__((noinline)) static void post_entry(uint32_t amount)
{
    pthread_mutex_lock(&ledger_lock);
    balance += amount;
    pthread_mutex_unlock(&ledger_lock);
    entries_posted++;
}

static void *serve(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    for (;;)
        post_entry(checksum(balance));
    return NULL;
}

__attribute__((noinline)) static void poll_stats(void)
{
    char line[256];
    FILE *stats = popen("sleep 0.05; df /", "r");
    while (stats && fgets(line, sizeof line, stats))
        continue;
    if (stats)
        pclose(stats);
}

static void *audit(void *unused)
{
    pthread_setname_np(pthread_self(), "audit");
    for (;;) {
        pthread_mutex_lock(&ledger_lock);
        poll_stats();
        pthread_mutex_unlock(&ledger_lock);
        usleep(5000);
    }
    return NULL;
}

static void *stand_by(void *unused)
{
    pthread_setname_np(pthread_self(), "spare");
    pthread_mutex_lock(&pool_lock);
    for (;;)
        pthread_cond_wait(&pool_ready, &pool_lock);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    for (int i = 0; i < SPARE_THREADS; i++)
        pthread_create(&thread, NULL, stand_by, NULL);
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&thread, NULL, serve, NULL);
    pthread_create(&thread, NULL, audit, NULL);
    puts("ledgerd is ready");
    fflush(stdout);
    sleep(argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 60);
    printf("ledgerd posted %ld entries\n", entries_posted);
    return 0;
}
