#include "stage/erase/filter.h"

#include <stdlib.h>
#include <sys/param.h>

#include "stage/archive/archive_layout.h"
#include "stage/copy/record_context.h"
#include "stage/csv/splitter.h"
#include "stage/csv/typed_csv.h"
#include "stage/inbox/pattern.h"
#include "stage/io/decoder.h"
#include "stage/rules/rule_check.h"

enum { WORKER_BYTES = 1 << 20, QUOTED_LINES = 20 };

typedef struct {
    arena *a;
    const filter_request *request;
    const source *source;
    filtered_file *out;
    spool input; /* the reader's own place in the stored text */
    eraser_request eraser;
    reader *reader;
    key_finder *finder;
    eraser_findings findings[THREAD_POOL_MAX_THREADS];

    /* The reader and these belong to whoever has the lock. */
    pthread_mutex_t lock;
    bool has_ended;
    size_t record_start; /* of the last record that was read */
    size_t record_end;
    int64_t record_line; /* 0 before the first */
} file_scan;

static bool has_pattern_for(arena *a, const source *s, const char *file_name)
{
    for (size_t i = 0; i <= s->dated_count; i++) {
        const source *then = i < s->dated_count ? &s->dated[i] : s;
        const pattern *p =
            then->files ? pattern_compile_with_parts(a, then->files, then->parts, &(dv_error){0})
                        : NULL;
        pattern_values values;
        if (p && pattern_match_file(p, file_name, &values))
            return true;
    }
    return false;
}

/* Whether another source, which has one of the keys, reads that file too. */
static bool is_shared(arena *a, const erased_keys *keys, const source *s, const char *file_name)
{
    for (const key_set *set = keys->sets; set < keys->sets + keys->count; set++)
        for (size_t i = 0; i < set->sites->count; i++) {
            const source *other = set->sites->items[i].source;
            if (!text_equal(other->name, s->name) && has_pattern_for(a, other, file_name))
                return true;
        }
    return false;
}

bool filter_concerns(arena *a, const erased_keys *keys, const source *s, const char *file_name)
{
    return erased_keys_concern(keys, s->name) || is_shared(a, keys, s, file_name);
}

static void mask_line(file_scan *s, span line, const erased_key *key)
{
    eraser_findings *found = &s->out->found;
    const char *comment = s->source->format.comment;
    const bool is_comment = comment && line.length >= strlen(comment) &&
                            memcmp(line.data, comment, strlen(comment)) == 0;
    if (is_comment)
        line = (span){line.data + strlen(comment), line.length - strlen(comment)};
    buffer masked = {0};
    record_eraser_mask(line, &masked);
    const size_t length = masked.length;
    const span text = {buffer_finish(&masked, s->a), length};
    if (length == line.length && memcmp(text.data, line.data, length) == 0)
        return;
    *ARENA_PUSH(s->a, found->keys, found->key_count) = key;
    *ARENA_PUSH(s->a, found->edits.items, found->edits.count) =
        (text_edit){.offset = (size_t)(line.data - s->out->text.text.data),
                    .length = line.length,
                    .text = text};
}

/* What passes for the header of a file that lacks the key's column may well be a row. */
static bool is_header(const file_scan *s, span line)
{
    return s->reader && s->record_line == 0 && !s->out->plan->lacks_key &&
           s->eraser.editor->is_header &&
           s->eraser.editor->is_header(reader_format_file(s->reader), line);
}

static bool has_odd_quotes(span line)
{
    bool is_odd = false;
    for (size_t i = 0; i < line.length; i++)
        is_odd ^= line.data[i] == '"';
    return is_odd;
}

/* Searches the lines from the last record up to `end`. A quote that a line with a key leaves open
 * takes a few more lines with it. In JSON of several lines a row, no line says where its row
 * starts, so all are masked. */
static bool search_lines(file_scan *s, size_t end, dv_error *err)
{
    const file_text *t = &s->out->text;
    if (!erased_keys_concern(s->request->keys, s->source->name))
        return true;
    const span all = {t->text.data + s->record_end, end - s->record_end};
    const bool has_lines = contents_format(t->contents)->editor->is_header != NULL;
    const size_t edit_count = s->out->found.edits.count;
    const erased_key *key = NULL;
    size_t lines_to_go = 0;
    record rest = {.raw = all};
    for (record line; splitter_take_line(&rest, &line);) {
        if (!thread_pool_may_continue(s->request->request->cancel, err))
            return false;
        if (lines_to_go == 0)
            key = record_eraser_search(s->request->keys, s->finder, s->source->name, line.raw);
        if (!key || is_header(s, line.raw))
            continue;
        if (!has_lines && (*line.raw.data != '{' || line.raw.data[line.raw.length - 1] != '}')) {
            s->out->found.edits.count = edit_count;
            mask_line(s, all, key);
            return true;
        }
        mask_line(s, line.raw, key);
        if (has_odd_quotes(line.raw))
            lines_to_go = lines_to_go > 0 ? 0 : QUOTED_LINES;
        else if (lines_to_go > 0)
            lines_to_go--;
    }
    return true;
}

static size_t skip_line_end(span text, size_t at)
{
    at += at < text.length && text.data[at] == '\r';
    return at + (at < text.length && text.data[at] == '\n');
}

static size_t start_of_line(const file_scan *s, int64_t line)
{
    const span text = s->out->text.text;
    if (s->record_line > 0 && line == s->record_line + 1)
        return skip_line_end(text, s->record_end);
    size_t at = s->record_start;
    const file_kind kind = contents_kind(s->out->text.contents);
    if (kind == FILE_XLSX || kind == FILE_PARQUET) {
        /* The header of a Parquet file is its line 0. */
        const int64_t now = s->record_line > 0 ? s->record_line : kind == FILE_XLSX;
        return at + typed_csv_skip_rows((span){text.data + at, text.length - at}, line - now);
    }
    for (int64_t now = MAX(s->record_line, 1); now < line && at < text.length; now++) {
        while (at < text.length && text.data[at] != '\r' && text.data[at] != '\n')
            at++;
        at = skip_line_end(text, at);
    }
    return at;
}

/* NOT_FOUND if the record's bytes are not in the text. */
static size_t find_record(const file_scan *s, const record *r)
{
    const span text = s->out->text.text;
    if (s->eraser.editor->is_header) {
        const size_t at = start_of_line(s, r->line);
        const bool is_there = text.length - at >= r->raw.length &&
                              memcmp(text.data + at, r->raw.data, r->raw.length) == 0;
        return is_there ? at : NOT_FOUND;
    }
    for (size_t at = s->record_end; text.length - at >= r->raw.length; at++)
        if (memcmp(text.data + at, r->raw.data, r->raw.length) == 0)
            return at;
    return NOT_FOUND;
}

static bool place_records(file_scan *s, const chunk *c, size_t *offsets, dv_error *err)
{
    for (size_t i = 0; i < c->count; i++) {
        const record *r = &c->records[i];
        offsets[i] = find_record(s, r);
        if (offsets[i] == NOT_FOUND)
            return error_set(err, DV_FAILED, "could not find line %s again in its text",
                             text_number(s->a, r->line));
        const bool has_gap = offsets[i] > s->record_end + strlen("\r\n") || s->record_line == 0;
        if (has_gap && s->eraser.editor->is_header && !search_lines(s, offsets[i], err))
            return false;
        s->record_start = offsets[i];
        s->record_end = offsets[i] + r->raw.length;
        s->record_line = r->line;
    }
    file_text_release(&s->out->text, s->record_start);
    return true;
}

/* No records at the end. What follows a fault in the file is left to search_lines. */
static bool read_chunk(file_scan *s, chunk *c, size_t **offsets, dv_error *err)
{
    c->count = 0;
    if (s->has_ended)
        return true;
    if (!thread_pool_may_continue(s->request->request->cancel, err))
        return false;
    if (!reader_next(s->reader, c, err)) {
        s->out->is_readable = false;
        s->has_ended = true;
        return err->code == DV_BAD_INPUT;
    }
    s->has_ended = c->count == 0;
    *offsets = memory_resize(*offsets, c->count + 1, sizeof **offsets);
    return place_records(s, c, *offsets, err);
}

static bool work(void *context, size_t worker, size_t item, dv_error *err)
{
    (void)worker;
    file_scan *s = context;
    arena *a = s->out->workers[item] = arena_new();
    record_eraser *eraser = record_eraser_new(a, &s->eraser, &s->findings[item], err);
    chunk c = {0};
    size_t *offsets = NULL;
    bool ok = eraser != NULL;
    while (ok) {
        pthread_mutex_lock(&s->lock);
        ok = read_chunk(s, &c, &offsets, err);
        s->has_ended |= !ok;
        pthread_mutex_unlock(&s->lock);
        if (!ok || c.count == 0)
            break;
        ok = record_eraser_take(eraser, &c, offsets, err);
    }
    free(offsets);
    chunk_free(&c);
    record_eraser_free(eraser);
    return ok;
}

static void add_findings(const file_scan *s, const eraser_findings *more)
{
    eraser_findings *all = &s->out->found;
    for (size_t i = 0; i < more->edits.count; i++)
        *ARENA_PUSH(s->a, all->edits.items, all->edits.count) = more->edits.items[i];
    for (size_t i = 0; i < more->key_count; i++)
        *ARENA_PUSH(s->a, all->keys, all->key_count) = more->keys[i];
    for (size_t i = 0; i < s->out->plan->site_count; i++)
        all->site_is_found[i] |= more->site_is_found[i];
    for (size_t i = 0; i < s->out->plan->rows->delivered; i++)
        all->elsewhere[i] += more->elsewhere[i];
}

static bool scan_records(file_scan *s, dv_error *err)
{
    const stage_request *r = s->request->request;
    const size_t useful = s->out->text.text.length / WORKER_BYTES + 1;
    thread_pool threads = {.threads = MIN(MIN(r->model->jobs, useful), THREAD_POOL_MAX_THREADS),
                           .cancel = r->cancel};
    pthread_mutex_init(&s->lock, NULL);
    const bool ok = thread_pool_run(&threads, threads.threads, work, s, err);
    pthread_mutex_destroy(&s->lock);
    for (size_t i = 0; ok && i < threads.threads; i++)
        add_findings(s, &s->findings[i]);
    return ok;
}

/* Where the trailer starts, if the file ends with one: its count may look like a key. */
static size_t find_trailer(const file_scan *s)
{
    const span text = s->out->text.text;
    const char *part = s->source->format.trailer;
    size_t at = text.length;
    if (!part || !s->out->is_readable || !reader_finish(s->reader, -1, &(dv_error){0}))
        return at;
    for (; part; part = *part ? strstr(part + 1, "\\n") : NULL) {
        while (at > s->record_end && strchr("\r\n\t ,;|\x1a", text.data[at - 1]))
            at--;
        while (at > s->record_end && text.data[at - 1] != '\r' && text.data[at - 1] != '\n')
            at--;
    }
    return at;
}

/* A file that is held for its columns is still searched by them, if it has a header at all. */
static bool open_reader(file_scan *s, reader_options options, dv_error *err)
{
    names keys = {0};
    for (size_t k = 0; k < s->source->key_count; k++)
        keys = names_union(s->a, keys, key_sites_columns_of(s->a, s->source, k));
    const names tries[] = {
        options.required, names_without(s->a, keys, s->source->computed_columns), {0}};
    for (size_t i = 0; !s->reader && i < COUNT_OF(tries); i++) {
        s->input = s->out->text.stored;
        s->input.offset = 0;
        options.required = tries[i];
        s->reader =
            reader_open_text(s->a, &options, s->out->text.contents, spool_bytes(&s->input), err);
        if (!s->reader && err->code != DV_BAD_INPUT)
            return false;
        options.labels_before = (names){0};
    }
    return true;
}

/* `*rules` stays NULL if the file lacks a column that they read. */
static bool plan_rules(const file_scan *s, const layout *l, const rule_plan **rules, dv_error *err)
{
    const stage_request *r = s->request->request;
    if (s->source->rule_count == 0 || !erased_keys_concern(s->request->keys, s->source->name))
        return true;
    db *conn = pool_take(r->connections, err);
    if (!conn)
        return false;
    *rules = rule_check_layout(conn, s->a, s->source, l, err);
    pool_give(r->connections, conn, *rules != NULL);
    return *rules || err->code == DV_BAD_INPUT;
}

/* The batch before was filtered when it came, or by the last erasure. But not at a site that the
 * config has gained since, which a guess may be. */
static bool is_batch_before_clean(const file_scan *s)
{
    const file_plan *plan = s->out->plan;
    for (size_t i = 0; i < plan->site_count; i++)
        if (plan->sites[i].site->is_guess)
            return false;
    return !erased_keys_have_new_site(s->a, s->request->keys, s->source->name);
}

static void load_known(file_scan *s, fingerprint_file_shape shape)
{
    const stage_request *r = s->request->request;
    if (!r->fingerprints_before || !is_batch_before_clean(s))
        return;
    const char *cache = archive_cache_path(s->a, r->model, s->source->name);
    fingerprint_file *before = fingerprint_file_open(cache, r->fingerprints_before, shape);
    if (before && fingerprint_file_known_bytes(before) <= r->model->memory)
        fingerprint_file_load(before, &s->eraser.known);
    fingerprint_file_close(before);
}

static bool make_plan(file_scan *s, dv_error *err)
{
    stage_request *r = ARENA_NEW(s->a, stage_request, 1);
    *r = *s->request->request;
    r->depth = STAGE_HASH;
    const names header = names_copy(s->a, reader_columns(s->reader)->header);
    const layout *l = layout_build(s->a, r->model, s->source, header, r->orders);
    const rule_plan *rules = NULL;
    if (!plan_rules(s, l, &rules, err))
        return false;
    const file_plan *plan =
        file_plan_make(s->a, s->request->keys, row_plan_make(s->a, r, l, rules));
    s->out->plan = plan;
    s->out->found.site_is_found = ARENA_NEW(s->a, bool, plan->site_count);
    s->out->found.elsewhere = ARENA_NEW(s->a, int64_t, header.count);
    const fingerprint columns = record_context_columns(reader_columns(s->reader));
    const fingerprint_file_shape shape = record_context_shape(r, l, columns);
    /* One search of many files may meet several configs. It needs no values from the batch, since
     * it remembers no record whose key is derived. */
    const fingerprint context =
        s->request->clean
            ? shape.signature
            : fingerprint_mix(columns, record_context_batch(rules, r, s->request->part));
    s->eraser = (eraser_request){
        .clean = s->request->clean,
        .context = context,
        .keys = s->request->keys,
        .plan = plan,
        .reader = s->reader,
        .editor = contents_format(s->out->text.contents)->editor,
        .notes = s->out->text.notes,
        .part = s->request->part,
        .survey = s->request->surveyed ? survey_new(s->a, s->request->surveyed, plan) : NULL};
    if (!s->request->clean)
        load_known(s, shape);
    return true;
}

static int by_offset(const void *left, const void *right)
{
    const size_t x = ((const text_edit *)left)->offset;
    const size_t y = ((const text_edit *)right)->offset;
    return (x > y) - (x < y);
}

static bool scan(file_scan *s, const reader_options *options, dv_error *err)
{
    filtered_file *out = s->out;
    s->finder = key_finder_new(s->request->keys, err);
    if (!s->finder || !open_reader(s, *options, err) || (s->reader && !make_plan(s, err)))
        return false;
    /* A header without the key's column may be one in the wrong encoding. */
    bool trusts_encoding = s->reader && (!out->plan->lacks_key || out->plan->site_count > 0);
    if (!file_text_view(&out->text, &trusts_encoding, err))
        return false;
    out->is_readable = trusts_encoding;

    const span text = out->text.text;
    const size_t mark = strlen(UTF8_BOM);
    while (text.length - s->record_end >= mark &&
           memcmp(text.data + s->record_end, UTF8_BOM, mark) == 0)
        s->record_start = s->record_end += mark;
    if (out->is_readable && !scan_records(s, err))
        return false;
    if (!search_lines(s, find_trailer(s), err))
        return false;
    if (out->found.edits.count > 0)
        qsort(out->found.edits.items, out->found.edits.count, sizeof(text_edit), by_offset);
    return true;
}

bool filter_open(arena *a, const filter_request *request, filtered_file *out, dv_error *err)
{
    const stage_request *r = request->request;
    batch_file *file = &r->files[request->part];
    const reader_options options = {.model = r->model,
                                    .source = r->source,
                                    .file = file,
                                    .required = r->required,
                                    .archive = r->archive,
                                    .labels_before = r->labels_before,
                                    .chunk_bytes = r->sizes.chunk_bytes};
    *out = (filtered_file){.text = {.stored.fd = -1, .decoded.fd = -1}};
    const char *folder =
        r->archive ? archive_cache(a, r->model, r->source->name, err) : temp_file_folder();
    if (!folder || !file_text_open(a, &options, folder, &out->text, err))
        return false;
    const bool is_concerned = filter_concerns(a, request->keys, r->source, file->name);
    if (out->text.is_lost) {
        out->is_changed = is_concerned && !file->rewritten_sha256;
        return true;
    }
    file_scan s = {.a = a, .request = request, .source = r->source, .out = out};
    const bool ok = scan(&s, &options, err);
    reader_close(s.reader);
    key_finder_free(s.finder);
    fingerprint_file_unload(&s.eraser.known);
    if (!ok)
        return error_context(err, "could not search file \"%s\" for erased keys", file->name);
    /* Another source's converter may take another piece out of the same encrypted file. */
    const bool is_converted = r->source->format.convert && !file->rewritten_sha256;
    const bool has_others = contents_has_others(out->text.contents) ||
                            (is_converted && is_shared(a, request->keys, r->source, file->name));
    out->is_changed = out->found.edits.count > 0 || (is_concerned && has_others);
    return true;
}

bool filter_write(const filtered_file *f, byte_sink to, dv_error *err)
{
    return file_text_write(&f->text, f->found.edits, to, err);
}

void filter_close(filtered_file *f)
{
    file_text_close(&f->text);
    for (size_t i = 0; i < COUNT_OF(f->workers); i++)
        arena_free(f->workers[i]);
}
