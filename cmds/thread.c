#include "report/deadlock.h"
#include "report/where.h"
#include "shell/call.h"

static void print_waiter(const Call *call, const Profile *profile, const Span *span)
{
    g_autofree char *line = describe_waiter(profile, &span->context);
    fprintf(call->out, "%s\n", line);
}

static const Span *holder_of(const Profile *profile, const Span *span)
{
    return latest_of_thread(profile, profile_wait(profile, span->context.wait)->holder);
}

static void print_chain(const Call *call, const Profile *profile, const Span *span)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(nullptr, nullptr);
    for (; span && g_hash_table_add(seen, (gpointer)span); span = holder_of(profile, span))
        print_waiter(call, profile, span);
    if (span)
        fputs("That is a cycle; `summary` confirms whether it lasts.\n", call->out);
}

static void print_blocked(const Call *call, const Profile *profile, const Span *holder)
{
    bool blocks_any = false;
    for (guint i = 0; i < profile->latest->len; i++) {
        if (holder_of(profile, profile_latest(profile, i)) == holder) {
            print_waiter(call, profile, profile_latest(profile, i));
            blocks_any = true;
        }
    }
    if (!blocks_any)
        fputs("No thread is known to wait for it.\n", call->out);
}

static const Span *find_thread(const Profile *profile, const char *wanted, GError **error)
{
    const Span *found = nullptr;
    guint count = 0;
    for (guint i = 0; i < profile->latest->len; i++) {
        const Span *span = profile_latest(profile, i);
        if (thread_matches(profile_thread(profile, span->context.thread), wanted) && !count++)
            found = span;
    }
    if (!count)
        (void)fail(error, "there is no thread %s; `threads` lists them", wanted);
    else if (count > 1 && !g_ascii_isdigit(*wanted))
        (void)fail(error, "%u threads are named '%s'; give the id of one, which `threads` lists",
                   count, wanted);
    else
        return found;
    return nullptr;
}

static bool run(Call *call, GError **error)
{
    if (option_value(call, "blocks") &&
        !call_refuse_options(call, LIST("blockedby"), "--blocks", error))
        return false;
    g_autoptr(Profile) profile = call_snapshot(call, false, error);
    const Span *span = profile ? find_thread(profile, call->operands[0], error) : nullptr;
    if (!span)
        return false;
    if (option_value(call, "blocks"))
        print_blocked(call, profile, span);
    else if (option_value(call, "blockedby"))
        print_chain(call, profile, span);
    else
        report_where(profile, profile_thread(profile, span->context.thread)->tid, INT64_MAX,
                     FORMAT_TEXT, call->out);
    return true;
}

const Command command_thread = {
    .name = "thread",
    .group = "Process",
    .operands = "TID|NAME",
    .summary = "show one thread, whom it waits for, or who waits for it",
    .details = "As in dbx, the two options can be written with one dash.",
    .examples = LIST("attach ledgerd; thread audit -blocks", "thread 4130 -blockedby -p ledgerd"),
    .shared = IS_REPORT & ~TAKES_FORMAT,
    .options = OPTIONS({"blockedby", 0, nullptr, "follow its wait from holder to holder"},
                       {"blocks", 0, nullptr, "list the threads that wait for it"}),
    .min_operands = 1,
    .max_operands = 1,
    .has_one_dash_options = true,
    .is_about_time = true,
    .run = run,
};
