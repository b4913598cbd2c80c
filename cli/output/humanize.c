#include "cli/output/humanize.h"

#include <ctype.h>
#include <inttypes.h>

#include "common/ledger/ledger.h"

enum { MINUTE = 60, HOUR = 3600, DAY = 86400 };

const char *humanize_number(arena *a, int64_t number)
{
    if (number < 1000)
        return text_number(a, number);
    return arena_printf(a, "%s,%03" PRId64, humanize_number(a, number / 1000), number % 1000);
}

const char *humanize_plural(arena *a, const char *noun)
{
    return arena_printf(a, "%s%s", noun, strchr("hx", noun[strlen(noun) - 1]) ? "es" : "s");
}

const char *humanize_count(arena *a, int64_t number, const char *noun)
{
    return arena_printf(a, "%s %s", humanize_number(a, number),
                        number == 1 ? noun : humanize_plural(a, noun));
}

const char *humanize_seconds(arena *a, double seconds)
{
    const int64_t whole = (int64_t)seconds;
    if (seconds < 0.9995)
        return arena_printf(a, "%.0f ms", seconds * 1000);
    if (whole < MINUTE)
        return arena_printf(a, "%.1f s", seconds);
    if (whole < HOUR)
        return arena_printf(a, "%" PRId64 " min %" PRId64 " s", whole / MINUTE, whole % MINUTE);
    if (whole < DAY)
        return arena_printf(a, "%" PRId64 " h %" PRId64 " min", whole / HOUR,
                            whole % HOUR / MINUTE);
    return humanize_count(a, whole / DAY, "day");
}

const char *humanize_bytes(arena *a, int64_t bytes)
{
    static const char *const UNITS[] = {"B", "kB", "MB", "GB", "TB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1000 && unit + 1 < COUNT_OF(UNITS); unit++)
        amount /= 1000;
    return arena_printf(a, "%.*f %s", unit > 0 && amount < 100, amount, UNITS[unit]);
}

const char *humanize_time(arena *a, instant when)
{
    const char *iso = clock_iso(a, when);
    return iso ? arena_printf(a, "%.10s %.8s", iso, iso + 11) : "";
}

const char *humanize_batch(arena *a, const batch *b)
{
    const char *name = b->id > 0 ? arena_printf(a, "batch %" PRId64, b->id) : "a new batch";
    return arena_printf(a, "%s (%s, %s)", name, b->source, clock_brief(a, b->extract_dts));
}

const char *humanize_status(batch_status status)
{
    return status == BATCH_ROLLED_BACK ? "rolled back" : batch_status_name(status);
}

const char *humanize_files(arena *a, const batch_file *files, size_t count)
{
    if (count <= 1)
        return count == 1 ? files[0].name : "";
    return arena_printf(a, "%s and %zu more", files[0].name, count - 1);
}

const char *humanize_list(arena *a, names items, size_t most)
{
    if (items.count <= most)
        return names_join(a, items, ", ");
    return arena_printf(a, "%s and %zu more", names_join(a, (names){items.items, most}, ", "),
                        items.count - most);
}

const char *humanize_nearest(const char *word, names choices)
{
    const size_t length = strlen(word);
    char lower[64] = {0};
    for (size_t i = 0; i < length && i + 1 < sizeof lower; i++)
        lower[i] = (char)tolower((unsigned char)word[i]);
    const char *nearest = NULL;
    size_t fewest = length > 4 ? 3 : 2;
    for (size_t i = 0; i < choices.count; i++) {
        const bool is_prefix = length >= 3 && strncmp(choices.items[i], word, length) == 0;
        const size_t edits = is_prefix ? 1 : text_edit_distance(lower, choices.items[i]);
        if (edits < fewest) {
            fewest = edits;
            nearest = choices.items[i];
        }
    }
    return nearest;
}
