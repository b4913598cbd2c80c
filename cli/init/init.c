/* samples -> sources, by their patterns -> format -> survey -> key -> the config's text
 * -> a trial of that text on the samples -> a new file */
#include "cli/init/init.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/init/init_pattern.h"
#include "cli/init/init_source.h"
#include "stage/inbox/listing.h"

static const char OPENING[] =
    "# Drafted by `dvload init`. Paths are relative to this file.\n"
    "# Check each key before the first `dvload run`: to change it later takes a replay.\n"
    "\n"
    "[warehouse]\n"
    "# Without a url, dvload runs a private PostgreSQL under .dvload/.\n"
    "# url = postgresql://user@host/database\n"
    "archive = archive\n";

static const char *free_name(arena *a, const char *file_pattern, names *taken)
{
    const char *base = init_source_name(a, file_pattern);
    const char *name = base;
    for (size_t n = 2; names_have(*taken, name); n++)
        name = arena_printf(a, "%s_%zu", base, n);
    names_add(a, taken, name);
    return name;
}

static bool group_samples(arena *a, const char *config_path, names samples, init_summary *out,
                          init_group *groups, dv_error *err)
{
    names patterns = {0};
    names taken = {0};
    names_add(a, &taken, "cache"); /* the archive's own folder */
    for (size_t i = 0; i < samples.count; i++) {
        const char *sample = samples.items[i];
        struct stat status;
        if (stat(sample, &status) != 0 || !S_ISREG(status.st_mode))
            return error_set(err, DV_USAGE, "there is no sample file \"%s\"", sample);
        if (status.st_size == 0) {
            error_set(err, DV_USAGE, "sample file \"%s\" is empty", sample);
            return error_hint(err, "Name a sample that has rows.");
        }
        const char *path = init_relative_path(a, config_path, sample, err);
        if (!path)
            return false;
        const char *text = init_pattern(a, path);
        if (!names_have(patterns, text)) {
            names_add(a, &patterns, text);
            ARENA_PUSH(a, out->sources, out->source_count)->name = free_name(a, text, &taken);
        }
        init_group *group = &groups[names_find(patterns, text)];
        group->pattern = text;
        if (names_find(samples, sample) < i)
            continue;
        names_add(a, &group->relative_paths, path);
        *ARENA_PUSH(a, group->samples, group->count) =
            (init_sample){.path = sample, .name = listing_printable(a, sample)};
    }
    return true;
}

static bool already_there(const char *path, dv_error *err)
{
    error_set(err, DV_USAGE, "config file \"%s\" already exists", path);
    return error_hint(err, "Remove it, or name another with -c.");
}

static bool write_new_file(const char *path, const buffer *text, dv_error *err)
{
    FILE *file = fopen(path, "wxe");
    if (!file)
        return errno == EEXIST ? already_there(path, err)
                               : error_system(err, "could not create file \"%s\"", path);
    const bool written = fwrite(text->data, 1, text->length, file) == text->length;
    if (fclose(file) == 0 && written)
        return true;
    error_system(err, "could not write file \"%s\"", path);
    (void)unlink(path);
    return false;
}

bool init_config(arena *a, const char *config_path, names samples, init_summary *out, dv_error *err)
{
    *out = (init_summary){0};
    if (samples.count == 0)
        return error_set(err, DV_USAGE, "init needs at least one sample file");
    if (access(config_path, F_OK) == 0)
        return already_there(config_path, err);
    init_group *groups = ARENA_NEW(a, init_group, samples.count);
    buffer text = {0};
    buffer_add_text(&text, OPENING);
    bool ok = group_samples(a, config_path, samples, out, groups, err);
    for (size_t i = 0; ok && i < out->source_count; i++)
        ok = init_draft_source(a, &groups[i], &out->sources[i], &text, err);
    ok = ok && write_new_file(config_path, &text, err);
    buffer_free(&text);
    /* No batch is held here: the user has named a file that is of no use as a sample. */
    if (!ok && err->code == DV_BAD_INPUT)
        err->code = DV_USAGE;
    return ok;
}
