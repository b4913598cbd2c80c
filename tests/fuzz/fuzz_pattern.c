/* The first line is a file pattern, and the rest both a name and a checksum file. */
#include <stdlib.h>

#include "stage/inbox/checksum_file.h"
#include "stage/inbox/pattern.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool match_is_sound(arena *a, const pattern *p, const char *name)
{
    pattern_values v;
    if (!pattern_match(p, (span){name, strlen(name)}, &v))
        return true;
    if (strncmp(pattern_spell(a, p, v), p->folder, strlen(p->folder)) != 0)
        return false;
    size_t depth = 0;
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++, depth++)
        if (!pattern_match_folder(p, (span){name, (size_t)(slash - name)}))
            return false;
    return depth == p->depth && strncmp(name, p->prefix, strlen(p->prefix)) == 0 &&
           p->has_part == (v.part != NO_PART) && p->has_date == (v.date != NO_INSTANT) &&
           clock_parse(clock_iso(a, v.date)) == v.date;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    arena *a = arena_new();
    char *name = arena_copy_bytes(a, (const char *)data, size);
    const char *text = strsep(&name, "\n");
    dv_error err = {0};
    const pattern *p = pattern_compile(a, text, &err);
    if (p ? name && !match_is_sound(a, p, name) : err.code != DV_USAGE)
        abort();
    const checksum_file sums = checksum_file_parse(a, (span){name, name ? strlen(name) : 0});
    const char *digest = checksum_file_find(&sums, text, true);
    if ((sums.count == 0) != (sums.fault != NULL) || (digest && strlen(digest) < 32))
        abort();
    arena_free(a);
    return 0;
}
