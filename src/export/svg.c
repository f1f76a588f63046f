/* A flame graph coloured by state. It has no script, so it shows wherever a picture does. */
#include "export/export.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "report/imported.h"

/* Lengths are in tenths of a pixel, so that no number depends on the locale. */
enum { WIDTH = 12000, MARGIN = 100, ROW = 180, HEAD = 640, LETTER = 73, NARROWEST = 5 };
enum { MAX_FRAMES = 8000, MAX_TITLE_LETTERS = 300, MAX_NAME_LETTERS = 40, MAX_UPRIGHT_ROWS = 40 };

static const char *const colours[STATE_COUNT] = {"#6cc790", "#f2cf63", "#f2867d", "#bfb2e6",
                                                 "#7db8f0", "#f0a560", "#b4bac4"};

typedef struct {
    const char *name;
    uint32_t parent, first_child, next_sibling;
    int64_t total_us, state_us[STATE_COUNT];
} Frame;

typedef struct {
    const Profile *profile;
    GArray *frames;      /* of Frame; the first is the root, and parents come before children */
    GHashTable *roots;   /* a thread's name -> frame */
    GHashTable *by_node; /* root and node -> frame */
} Tree;

/* A frame that is wide enough to draw. */
typedef struct {
    const Frame *frame;
    int64_t start_us;
    int depth;
} Box;

static Frame *frame_at(const Tree *tree, uint32_t index)
{
    return &g_array_index(tree->frames, Frame, index);
}

static uint32_t add_frame(Tree *tree, uint32_t parent, const char *name)
{
    Frame frame = {name, parent, .next_sibling = frame_at(tree, parent)->first_child};
    frame_at(tree, parent)->first_child = tree->frames->len;
    return g_array_append_val(tree->frames, frame)->len - 1;
}

static uint32_t root_of_thread(Tree *tree, uint32_t thread)
{
    const char *name = profile_thread(tree->profile, thread)->name;
    uint32_t root = GPOINTER_TO_UINT(g_hash_table_lookup(tree->roots, name));
    if (!root)
        g_hash_table_insert(tree->roots, (gpointer)name,
                            GUINT_TO_POINTER(root = add_frame(tree, 0, name)));
    return root;
}

static void add_cells(Tree *tree, bool with_threads)
{
    const Profile *profile = tree->profile;
    g_autofree uint32_t *merged = profile_merge_by_function(profile);
    g_autofree uint32_t *missing = g_new(uint32_t, profile->nodes->len);
    for (guint i = 0; i < profile->cells->len; i++) {
        const Cell *cell = profile_cell(profile, i);
        uint32_t root = with_threads ? root_of_thread(tree, cell->context.thread) : 0;
        uint32_t frame = 0, count = 0;
        for (uint32_t node = cell->context.node; node && !frame;
             node = merged[node_parent(profile, node)]) {
            frame = GPOINTER_TO_UINT(g_hash_table_lookup(tree->by_node, hash_pair_key(root, node)));
            missing[count] = node;
            count += !frame;
        }
        for (frame = frame ?: root; count--;) {
            frame = add_frame(tree, frame, node_function(profile, missing[count])->name);
            g_hash_table_insert(tree->by_node, hash_pair_key(root, missing[count]),
                                GUINT_TO_POINTER(frame));
        }
        /* Counts have one colour. */
        frame_at(tree, frame)->state_us[profile->metric ? STATE_RUNNING : cell->context.state] +=
            cell->weight_us;
        frame_at(tree, frame)->total_us += cell->weight_us;
    }
    for (uint32_t i = tree->frames->len - 1; i; i--) {
        Frame *frame = frame_at(tree, i), *parent = frame_at(tree, frame->parent);
        parent->total_us += frame->total_us;
        for (ThreadState state = 0; state < STATE_COUNT; state++)
            parent->state_us[state] += frame->state_us[state];
    }
}

static int width_of(const Tree *tree, int64_t us)
{
    return (int)((WIDTH - 2 * MARGIN) * ((double)us / (double)MAX(tree->profile->total_us, 1)));
}

static int compare_boxes(const void *a, const void *b)
{
    const Frame *left = ((const Box *)a)->frame, *right = ((const Box *)b)->frame;
    return COMPARE(right->total_us, left->total_us) ?: g_strcmp0(left->name, right->name);
}

/* Row by row, so that what is over the limit is the deepest. */
static GArray *lay_out(const Tree *tree)
{
    GArray *boxes = g_array_new(FALSE, FALSE, sizeof(Box));
    g_array_append_vals(boxes, &(Box){frame_at(tree, 0)}, 1);
    for (guint i = 0; i < boxes->len && boxes->len < MAX_FRAMES; i++) {
        Box parent = g_array_index(boxes, Box, i);
        guint first = boxes->len;
        for (uint32_t child = parent.frame->first_child; child;
             child = frame_at(tree, child)->next_sibling)
            if (width_of(tree, frame_at(tree, child)->total_us) >= NARROWEST)
                g_array_append_vals(boxes, &(Box){frame_at(tree, child), 0, parent.depth + 1}, 1);
        qsort(&g_array_index(boxes, Box, first), boxes->len - first, sizeof(Box), compare_boxes);
        for (guint j = first; j < boxes->len; j++) {
            g_array_index(boxes, Box, j).start_us = parent.start_us;
            parent.start_us += g_array_index(boxes, Box, j).frame->total_us;
        }
    }
    return boxes;
}

static void write_text(const char *text, glong letters, FILE *out)
{
    g_autofree char *safe = text_printable(text);
    bool is_cut = g_utf8_strlen(safe, -1) > letters;
    g_autofree char *escaped = g_markup_escape_text(
        safe, is_cut ? g_utf8_offset_to_pointer(safe, letters - 1) - safe : -1);
    fprintf(out, "%s%s", escaped, is_cut ? "…" : "");
}

static void write_share(int64_t part_us, int64_t whole_us, FILE *out)
{
    int permille = (int)(1000 * (double)part_us / (double)MAX(whole_us, 1) + 0.5);
    fprintf(out, "%d.%d%%", permille / 10, permille % 10);
}

static ShortText format_us(int64_t us)
{
    return duration_format(MIN(us, INT64_MAX / NS_PER_US) * NS_PER_US);
}

static void write_weight(const Profile *profile, int64_t weight, FILE *out)
{
    if (profile->metric) {
        fprintf(out, "%ld ", weight);
        write_text(profile->metric, MAX_NAME_LETTERS, out);
    } else {
        fputs(format_us(weight).text, out);
    }
}

static void write_box(const Tree *tree, const Box *box, int row, FILE *out)
{
    const Frame *frame = box->frame;
    int x = MARGIN + width_of(tree, box->start_us), width = width_of(tree, frame->total_us),
        y = HEAD + row * ROW;
    fprintf(out, "<g data-%s=\"%ld\"><title>", tree->profile->metric ? "count" : "us",
            frame->total_us);
    write_text(frame->name, MAX_TITLE_LETTERS, out);
    fputc('\n', out);
    write_weight(tree->profile, frame->total_us, out);
    fputs(", ", out);
    write_share(frame->total_us, tree->profile->total_us, out);
    ThreadState most = 0;
    for (ThreadState state = 0; state < STATE_COUNT; state++) {
        most = frame->state_us[state] > frame->state_us[most] ? state : most;
        if (frame->state_us[state] && !tree->profile->metric) {
            fprintf(out, "\n%s ", state_names[state]);
            write_share(frame->state_us[state], frame->total_us, out);
        }
    }
    fprintf(out, "</title><rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\"/>", x, y,
            width, ROW, colours[most]);
    /* The other states line the frame's foot, each as wide as its time. */
    for (int state = 0, right = x + width; state < STATE_COUNT; state++) {
        int part = state == (int)most ? 0 : width_of(tree, frame->state_us[state]);
        right -= part;
        if (part >= 2 * NARROWEST)
            fprintf(out, "<path d=\"M%d %dh%dv40H%dz\" fill=\"%s\"/>", right, y + ROW - 45, part,
                    right, colours[state]);
    }
    if (width > 4 * LETTER) {
        fprintf(out, "<text x=\"%d\" y=\"%d\">", x + 30, y + 125);
        write_text(frame->name, (width - 40) / LETTER, out);
        fputs("</text>", out);
    }
    fputs("</g>\n", out);
}

static void write_head(const Tree *tree, guint drawn, int height, FILE *out)
{
    const Profile *profile = tree->profile;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 0 %d %d\" font-family=\"monospace\" font-size=\"120\" fill=\"#14181f\">\n"
            "<style>g rect{stroke:#fff;stroke-width:6}g:hover{opacity:.75}</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
            "<text x=\"%d\" y=\"240\"><tspan font-size=\"160\" font-weight=\"bold\">",
            WIDTH / 10, height / 10, WIDTH, height, MARGIN);
    write_text(profile_first_process(profile)->name, MAX_NAME_LETTERS, out);
    fputs("</tspan> ", out);
    write_weight(profile, profile->total_us, out);
    if (profile_first_import(profile))
        fputs(" imported, and not measured", out);
    else
        fprintf(out, "%s in %s", profile->metric ? "" : " of thread time",
                format_us(profile->elapsed_us).text);
    if (drawn < tree->frames->len)
        fprintf(out, "; %u frames too narrow or deep to draw count in their callers",
                tree->frames->len - drawn);
    fputs("</text>\n", out);
    for (int state = 0, x = MARGIN; state < STATE_COUNT; state++) {
        if (profile->metric || !frame_at(tree, 0)->state_us[state])
            continue;
        fprintf(out,
                "<circle cx=\"%d\" cy=\"440\" r=\"55\" fill=\"%s\"/><text x=\"%d\" y=\"480\">%s ",
                x + 55, colours[state], x + 160, state_names[state]);
        write_share(frame_at(tree, 0)->state_us[state], profile->total_us, out);
        fputs("</text>\n", out);
        x += 20 * LETTER;
    }
}

static Profile *write_svg(const ExportJob *job, FILE *out, GError **error)
{
    Profile *profile = export_read_stacks(job, error);
    if (!profile)
        return nullptr;
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(Frame));
    g_autoptr(GHashTable) roots = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) by_node = g_hash_table_new(hash_wide_key, nullptr);
    Tree tree = {profile, g_array_append_vals(frames, &(Frame){"all"}, 1), roots, by_node};
    add_cells(&tree, job->with_threads);
    g_autoptr(GArray) boxes = lay_out(&tree);
    int rows = g_array_index(boxes, Box, boxes->len - 1).depth + 1;
    write_head(&tree, boxes->len, HEAD + rows * ROW + MARGIN, out);
    for (guint i = 0; i < boxes->len; i++) {
        const Box *box = &g_array_index(boxes, Box, i);
        /* A tall one hangs from its root, or the first screen would show only its highest tip. */
        write_box(&tree, box, rows > MAX_UPRIGHT_ROWS ? box->depth : rows - 1 - box->depth, out);
    }
    fputs("</svg>\n", out);
    return profile;
}

const ExportFormat export_svg = {"svg", LIST(".svg"), false, write_svg, LIST("threads")};
