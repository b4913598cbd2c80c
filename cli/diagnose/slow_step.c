#include "cli/diagnose/slow_step.h"

#include "cli/diagnose/catalog.h"
#include "cli/output/humanize.h"

static const struct {
    const char *step;
    const char *text;
    const char *advice;
} CAUSES[] = {
    {"read", "reading the file",
     "Put the inbox and the archive on faster disks. A gzip or another encoding than UTF-8 is "
     "unpacked on one core, so deliver it in several {part} files, or plain."},
    {"parse", "parsing the records",
     "Give dvload more cores with \"jobs\". \"select = changed\" parses only the records that changed."},
    {"hash", "hashing keys and values",
     "Give dvload more cores with \"jobs\". \"select = changed\" hashes only the records that changed."},
    {"copy", "sending the rows to the stage with COPY",
     "\"select = changed\" sends only the rows that changed. Run dvload near the server, and see "
     "what else kept the server busy."},
    {"cut", "finding the rows that changed", "A delta extract is less to compare than a full one."},
    {"check", "checking the staged rows against the guards",
     "\"select = changed\" leaves fewer rows to check. \"dvload explain --analyze\" shows the plans."},
    {"diff", "comparing the batch with the current rows",
     "\"dvload explain --analyze\" shows the plan, and whether it lacks memory or an index."},
    {"apply", "writing the changes",
     "That is bound by the server's disk: a larger max_wal_size and shared_buffers help a large load."},
    {"commit", "waiting for the commit",
     "Look at the server's disk, its checkpoints and any synchronous standby."},
    {"undo", "undoing loaded batches", "Undo from the latest batch that will do."},
};

const char *slow_step_label(arena *a, const char *step, const char *table)
{
    return step && table ? arena_printf(a, "%s %s", step, table) : step;
}

static void blame_lock(arena *a, slow_step *out)
{
    if (out->target) {
        out->text = arena_printf(a, "waiting for a lock on %s", out->target);
        out->advice = arena_printf(a,
                                   "Another session held a lock on %s. pg_locks and "
                                   "pg_stat_activity name it while the load waits.",
                                   out->target);
    } else {
        out->text = "waiting for the lock that another dvload held";
        out->advice = "Loads into one warehouse take turns, so start them at different times.";
    }
}

static void blame_fetch(arena *a, const source *from, const char *name, slow_step *out)
{
    const source_kind kind = from ? from->kind : SOURCE_FILES;
    const bool query = kind == SOURCE_QUERY || kind == SOURCE_STAGE_QUERY;
    out->text = arena_printf(a, "waiting for the %s of source %s to deliver",
                             query                    ? "query"
                             : kind == SOURCE_COMMAND ? "command"
                                                      : "input",
                             name);
    out->advice =
        query ? "Tune that query, or fetch less with \"watermark\". \"dvload explain\" times it."
              : "The time goes into the program that writes the extract, so speed that up.";
}

static const char *named(arena *a, const char *noun, names list)
{
    return arena_printf(a, "%s %s", list.count == 1 ? noun : humanize_plural(a, noun),
                        names_join(a, list, ", "));
}

/* A deferred trigger fires at the commit, whichever table it is on. */
static bool blame_additions(const session *s, slow_step *out, dv_error *err)
{
    const bool commit = text_equal(out->step, "commit");
    names foreign_keys = {0};
    table_facts_list tables;
    if (!catalog_read(s->warehouse, s->a, commit ? NULL : out->target, &tables, err))
        return false;
    for (size_t i = 0; i < tables.count; i++) {
        const table_facts *t = &tables.items[i];
        out->triggers =
            names_union(s->a, out->triggers, commit ? t->deferred_triggers : t->triggers);
        out->indexes = commit ? out->indexes : t->extra_indexes;
        foreign_keys = commit ? foreign_keys : t->foreign_keys;
    }
    names parts = {0};
    if (out->triggers.count > 0)
        names_add(s->a, &parts,
                  named(s->a, commit ? "deferred trigger" : "trigger", out->triggers));
    if (foreign_keys.count > 0)
        names_add(s->a, &parts, named(s->a, "foreign key", foreign_keys));
    if (out->indexes.count > 0)
        names_add(s->a, &parts, named(s->a, "extra index", out->indexes));
    if (parts.count == 0)
        return true;
    out->text =
        arena_printf(s->a, "%s, slowed by the %s", out->text, names_join(s->a, parts, " and the "));
    out->advice =
        "dvload pays for such additions on every write. Drop them, or move that work to after the load.";
    return true;
}

bool slow_step_find(const session *s, const char *source_name, const step_cost *slow,
                    slow_step *out, dv_error *err)
{
    *out =
        (slow_step){.step = slow->name, .target = slow->target, .text = slow->name, .advice = ""};
    for (size_t i = 0; i < COUNT_OF(CAUSES); i++) {
        if (!text_equal(CAUSES[i].step, slow->name))
            continue;
        out->text = slow->target ? arena_printf(s->a, "%s of %s", CAUSES[i].text, slow->target)
                                 : CAUSES[i].text;
        out->advice = CAUSES[i].advice;
    }
    if (text_equal(slow->name, "lock"))
        blame_lock(s->a, out);
    if (text_equal(slow->name, "fetch"))
        blame_fetch(s->a, model_source(s->model, source_name), source_name, out);
    const bool writes =
        (text_equal(slow->name, "apply") && slow->target) || text_equal(slow->name, "commit");
    if (!writes)
        return true;
    return blame_additions(s, out, err);
}

json_t *slow_step_export(const slow_step *c)
{
    if (!c)
        return json_null();
    return EXPORT_OBJECT({"step", export_text(c->step)}, {"target", export_text(c->target)},
                         {"text", export_text(c->text)}, {"advice", export_text(c->advice)},
                         {"triggers", export_names(c->triggers)},
                         {"indexes", export_names(c->indexes)});
}
