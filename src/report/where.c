#include "report/where.h"

#include "base/text.h"
#include "report/describe.h"

#include <math.h>

void print_stack(const Profile *profile, uint32_t node, int64_t max_frames, FILE *out)
{
    for (int64_t depth = 0; node && depth < max_frames; node = node_parent(profile, node)) {
        const Place *place = node_place(profile, node);
        const Function *function = node_function(profile, node);
        g_autofree char *line = describe_line(place);
        const char *origin = *line ? line
                             : function->is_unnamed
                                 ? ""
                                 : profile_module(profile, function->module)->name;
        if (*origin)
            print_safely(out, "  #%-3ld %s (%s%s)\n", depth++, function->name, origin,
                         place->is_inlined ? ", inlined" : "");
        else
            print_safely(out, "  #%-3ld %s\n", depth++, function->name);
    }
}

static void print_thread(const Profile *profile, const Context *context, int64_t max_frames,
                         FILE *out)
{
    const Thread *thread = profile_thread(profile, context->thread);
    g_autofree char *wait = describe_wait(profile, context);
    print_safely(out, "thread %d \"%s\"  %s%s%s\n", thread->tid, thread->name,
                 state_names[context->state], *wait ? "  " : "", wait);
    print_stack(profile, context->node, max_frames, out);
}

static void add_frames(Table *table, const Profile *profile, const Context *context,
                       int64_t max_frames)
{
    const Thread *thread = profile_thread(profile, context->thread);
    g_autofree char *wait = describe_wait(profile, context);
    uint32_t node = context->node;
    for (int64_t depth = 0; node && depth < max_frames; node = node_parent(profile, node)) {
        const Place *place = node_place(profile, node);
        const Function *function = node_function(profile, node);
        g_autofree char *address = g_strdup_printf("0x%lx", place->address);
        TABLE_ADD(table, FIGURE(profile_process(profile, thread->process)->pid),
                  FIGURE(thread->tid), WORDS(thread->name), WORDS(state_names[context->state]),
                  WORDS(wait), FIGURE(depth), WORDS(function->name),
                  WORDS(*place->file ? place->file : nullptr),
                  FIGURE(place->line ? (double)place->line : NAN),
                  WORDS(profile_module(profile, function->module)->path), WORDS(address),
                  FIGURE(place->is_inlined));
        depth++;
    }
}

void report_where(const Profile *profile, pid_t tid, int64_t max_frames, Format format, FILE *out)
{
    static const Column columns[] = {
        {"pid", nullptr, COLUMN_INTEGER},   {"tid", nullptr, COLUMN_INTEGER},
        {"thread", nullptr, COLUMN_TEXT},   {"state", nullptr, COLUMN_TEXT},
        {"on", nullptr, COLUMN_TEXT},       {"frame", nullptr, COLUMN_INTEGER},
        {"function", nullptr, COLUMN_TEXT}, {"file", nullptr, COLUMN_TEXT},
        {"line", nullptr, COLUMN_INTEGER},  {"module", nullptr, COLUMN_TEXT},
        {"address", nullptr, COLUMN_TEXT},  {"inlined", nullptr, COLUMN_BOOLEAN},
    };
    g_autoptr(Table) table = table_new(columns, G_N_ELEMENTS(columns));
    const char *separator = "";
    for (guint i = 0; i < profile->latest->len; i++) {
        const Context *context = &profile_latest(profile, i)->context;
        if (tid && profile_thread(profile, context->thread)->tid != tid)
            continue;
        if (format != FORMAT_TEXT) {
            add_frames(table, profile, context, max_frames);
            continue;
        }
        fputs(separator, out);
        separator = "\n";
        print_thread(profile, context, max_frames, out);
    }
    if (format != FORMAT_TEXT)
        table_render(table, format, out);
}
