#include "stage/format/renamed_keys.h"

#include "stage/csv/header/header_line.h"

void renamed_keys_note(arena *a, const file_columns *file, names *present)
{
    const names own = names_without(a, file->header, file->absent);
    *present = names_union(a, *present, names_copy(a, names_without(a, own, *present)));
}

bool renamed_keys_check(arena *a, const reader_options *first, names present, dv_error *err)
{
    const names before = header_line_names(a, &first->source->format, first->labels_before);
    const names unused = names_without(a, before, first->required);
    const names gone = names_without(a, names_without(a, before, unused), present);
    const names fresh = names_without(a, present, before);
    if (gone.count == 0 || fresh.count == 0)
        return true;
    error_set(err, DV_BAD_INPUT, "file \"%s\" lacks column%s \"%s\", and has %s", first->file->name,
              gone.count > 1 ? "s" : "", names_join(a, gone, "\", \""),
              fresh.count > 1 ? "new ones" : "a new one");
    error_detail(err, "New in this batch: %s.", names_join(a, fresh, ", "));
    if (gone.count == 1 && fresh.count == 1)
        return error_hint(err,
                          "If it was renamed, set \"alias.%s = %s\". If it is gone, or only some "
                          "files have it, list it under \"optional\".",
                          gone.items[0], fresh.items[0]);
    return error_hint(err,
                      "If \"%s\" was renamed, set \"alias.%s\" to its new name. List each column "
                      "that is gone, or that only some files have, under \"optional\".",
                      gone.items[0], gone.items[0]);
}
