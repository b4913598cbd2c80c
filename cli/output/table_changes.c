#include "cli/output/table_changes.h"

#include "cli/output/humanize.h"
#include "cli/output/text_table.h"

static const char *table_name(arena *a, const table_change *change)
{
    return arena_printf(a, "%s.%s", change->target->schema, change->target->table);
}

void table_changes_print(arena *a, table_changes changes)
{
    text_table *g = TEXT_TABLE_NEW(a, "lrrl", "table", "rows removed", "rows added", "");
    for (const table_change *c = changes.items; c < changes.items + changes.count; c++)
        TEXT_TABLE_ADD(g, c->removed + c->added > 0 ? TONE_PLAIN : TONE_FAINT, table_name(a, c),
                       humanize_number(a, c->removed), humanize_number(a, c->added),
                       c->rebuilt ? "rebuilt" : NULL);
    print_end(stdout);
    text_table_print(g, 0);
}

json_t *table_changes_export(arena *a, table_changes changes)
{
    json_t *array = json_array();
    for (const table_change *c = changes.items; c < changes.items + changes.count; c++)
        json_array_append_new(array, EXPORT_OBJECT({"table", export_text(table_name(a, c))},
                                                   {"removed", json_integer(c->removed)},
                                                   {"added", json_integer(c->added)},
                                                   {"rebuilt", json_boolean(c->rebuilt)}));
    return array;
}
