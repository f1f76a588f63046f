#include "archive/pseudonyms.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/notice.h"
#include "base/text.h"
#include "store/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define KEY_HEADING "# dwell key: the real names in a redacted experiment. Keep it to yourself."
#define ADDRESS_PREFIX "0xdd"

/* The digits alone tell one from another, so a reply may glue anything to its front. */
enum { DIGITS = 8 };

struct Pseudonyms {
    GHashTable *by_name;   /* the prefix, a space and the name -> pseudonym */
    GHashTable *by_digits; /* -> Entry */
};

typedef struct {
    char *pseudonym, *name; /* the name is printable */
} Entry;

static void entry_free(gpointer data)
{
    Entry *entry = data;
    g_free(entry->pseudonym);
    g_free(entry->name);
    g_free(entry);
}

Pseudonyms *pseudonyms_new()
{
    Pseudonyms pseudonyms = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr),
                             g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, entry_free)};
    return g_memdup2(&pseudonyms, sizeof pseudonyms);
}

void pseudonyms_free(Pseudonyms *pseudonyms)
{
    g_hash_table_unref(pseudonyms->by_name);
    g_hash_table_unref(pseudonyms->by_digits);
    g_free(pseudonyms);
}

static char *add_entry(Pseudonyms *pseudonyms, const char *pseudonym, const char *name)
{
    Entry entry = {g_strdup(pseudonym), text_printable(name)};
    g_hash_table_replace(pseudonyms->by_digits, entry.pseudonym + strlen(pseudonym) - DIGITS,
                         g_memdup2(&entry, sizeof entry));
    return entry.pseudonym;
}

const char *pseudonym_for(Pseudonyms *pseudonyms, const char *prefix, const char *name)
{
    g_autofree char *key = g_strconcat(prefix, " ", name, nullptr);
    char *known = *name ? g_hash_table_lookup(pseudonyms->by_name, key) : "";
    if (known)
        return known;
    /* Nothing of the name goes into it, so no guess can be checked against it. */
    char digits[DIGITS + 1];
    do
        snprintf(digits, sizeof digits, "%08x", g_random_int());
    while (g_hash_table_contains(pseudonyms->by_digits, digits));
    g_autofree char *made = g_strconcat(prefix, digits, nullptr);
    known = add_entry(pseudonyms, made, name);
    g_hash_table_insert(pseudonyms->by_name, g_steal_pointer(&key), known);
    return known;
}

uint64_t pseudonym_for_address(Pseudonyms *pseudonyms, uint64_t address)
{
    g_autofree char *name = g_strdup_printf("0x%lx", address);
    return address ? g_ascii_strtoull(pseudonym_for(pseudonyms, ADDRESS_PREFIX, name), nullptr, 16)
                   : 0;
}

void pseudonyms_write(const Pseudonyms *pseudonyms, FILE *file)
{
    fputs(KEY_HEADING "\n", file);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, pseudonyms->by_digits);
    for (gpointer entry; g_hash_table_iter_next(&iterator, nullptr, &entry);)
        fprintf(file, "%s\t%s\n", ((Entry *)entry)->pseudonym, ((Entry *)entry)->name);
}

Pseudonyms *pseudonyms_read(const char *path, GError **error)
{
    g_autofree char *text = nullptr;
    g_auto(Fd) fd = open(path, O_PATH | O_CLOEXEC);
    if (!output_check_input(fd, error) || !g_file_get_contents(path, &text, nullptr, error))
        return nullptr;
    if (!g_strstr_len(text, sizeof BYTE_ORDER_MARK KEY_HEADING, KEY_HEADING)) {
        (void)fail(error, "%s is not a key that `archive --redact` wrote", path);
        return nullptr;
    }
    Pseudonyms *pseudonyms = pseudonyms_new();
    for (char *rest = text, *line; (line = strsep(&rest, "\r\n"));) {
        const char *pseudonym = strsep(&line, "\t");
        if (line && strlen(pseudonym) > DIGITS)
            add_entry(pseudonyms, pseudonym, line);
    }
    return pseudonyms;
}

typedef struct {
    const Pseudonyms *pseudonyms;
    unsigned known, unknown;
} Revealer;

static gboolean reveal_match(const GMatchInfo *match, GString *result, gpointer data)
{
    Revealer *revealer = data;
    g_autofree char *found = g_match_info_fetch(match, 0);
    size_t length = strlen(found);
    g_autofree char *digits = g_ascii_strdown(found + length - MIN(length, DIGITS), -1);
    const Entry *entry = g_hash_table_lookup(revealer->pseudonyms->by_digits, digits);
    g_autofree char *safe = text_printable(found);
    g_string_append(result, safe);
    *(entry ? &revealer->known : &revealer->unknown) += length > DIGITS;
    if (!entry)
        return FALSE;
    /* Takes back as much of the pseudonym as the text has: a reply may leave out "std::". */
    size_t whole = strlen(entry->pseudonym), same = 0;
    while (same < MIN(whole, result->len) && g_ascii_tolower(result->str[result->len - same - 1]) ==
                                                 entry->pseudonym[whole - same - 1])
        same++;
    g_string_truncate(result, result->len - same);
    g_string_append(result, entry->name);
    return FALSE;
}

bool pseudonyms_reveal(const Pseudonyms *pseudonyms, FILE *in, FILE *out, GError **error)
{
    /* A reply is a stranger's, so its control characters are found too, and made printable. */
    g_autoptr(GRegex) pattern = g_regex_new(
        "(_|" ADDRESS_PREFIX
        ")[0-9a-f]{8}(?![0-9a-f])|[\\x01-\\x08\\x0b\\x0c\\x0e-\\x1f\\x7f]|\\xc2[\\x80-\\x9f]",
        G_REGEX_RAW | G_REGEX_CASELESS, 0, nullptr);
    Revealer revealer = {pseudonyms};
    g_autofree char *line = nullptr;
    size_t room = 0;
    for (ssize_t length; (length = getline(&line, &room, in)) > 0;) {
        if (strlen(line) != (size_t)length)
            return fail(error, "the text has NUL bytes: it is not text, or is in UTF-16");
        g_autofree char *revealed =
            g_regex_replace_eval(pattern, line, length, 0, 0, reveal_match, &revealer, error);
        if (!revealed)
            return false;
        fputs(revealed, out);
    }
    if (revealer.unknown && !revealer.known)
        notice("none of the pseudonyms in the text is in this key; is it another copy's?");
    return !ferror(in) || fail(error, "cannot read the text: %s", g_strerror(errno));
}
