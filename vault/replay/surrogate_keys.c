#include "vault/replay/surrogate_keys.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/disk.h"
#include "vault/target/mart.h"

enum { PIECE_BYTES = 64 * 1024 };

/* A key has one valid_from for good, once its member is no longer inferred. */
static const char KEEP[] =
    "INSERT INTO {keys} AS k SELECT DISTINCT ON (_sk) * FROM ({versions}) v(_sk, _hk, valid_from)\n"
    " ORDER BY _sk, valid_from DESC\n"
    "    ON CONFLICT (_sk) DO UPDATE SET valid_from = excluded.valid_from\n"
    " WHERE k.valid_from < excluded.valid_from";

static const char UNDONE[] =
    "SELECT {sk}, {hk}, valid_from FROM {table} WHERE batch_id = ANY ({ids})\n"
    "UNION ALL SELECT {sk}, {hk}, valid_from FROM {images} WHERE batch_id = ANY ({ids})";

static const char EXPORT[] =
    "COPY (SELECT _sk, _hk, valid_from FROM {keys}\n"
    "      UNION ALL SELECT {sk}, {hk}, valid_from FROM {table} WHERE {sk} > 0\n"
    "      UNION ALL SELECT {sk}, {hk}, valid_from FROM {images}) TO STDOUT";

static const char IMPORT_END[] =
    "{keep}; DROP TABLE pg_temp.archived_keys; SELECT max(_sk) FROM {keys}";

static const char COUNT_ON[] =
    "UPDATE {ledger}.targets SET last_key = greatest(last_key, $2) WHERE target = $1";

static sql *bind_dimension(const warehouse *w, arena *a, const sql *parent, const target *t)
{
    sql *q = sql_new(a, parent);
    sql_bind_table(q, "table", t->schema, t->table);
    sql_bind_sql(q, "images", table_auxiliary_name(a, w->model, t, "undo"));
    sql_bind_sql(q, "keys", table_auxiliary_name(a, w->model, t, "keys"));
    sql_bind_name(q, "sk", mart_key_column(a, t->name));
    sql_bind_name(q, "hk", t->hash_key);
    return q;
}

static const char *path_of(const warehouse *w, arena *a, const char *table_name)
{
    return arena_printf(a, "%s/keys/%s.tsv", w->model->archive, table_name);
}

static const char *builder_of(const warehouse *w, arena *a, const char *table_name)
{
    return arena_printf(a, "%s.new", path_of(w, a, table_name));
}

bool surrogate_keys_add(const warehouse *w, arena *a, const sql *q, const target *dimension,
                        dv_error *err)
{
    sql *own = bind_dimension(w, a, q, dimension);
    sql_bind_template(own, "versions", UNDONE);
    names columns;
    names types;
    return table_describe(w, a, sql_render(own, "{table}", err), &columns, &types, err) &&
           (columns.count == 0 || sql_run(w->conn, own, KEEP, DB_NO_ARGS, err));
}

static bool copy_out(db *conn, FILE *file, const char *path, dv_error *err)
{
    buffer rows = {0};
    bool ok = true;
    for (int64_t total = -1; ok && total < 0; rows.length = 0)
        ok = db_copy_read(conn, &rows, PIECE_BYTES, &total, err) &&
             (rows.length == 0 || fwrite(rows.data, rows.length, 1, file) == 1 ||
              error_system(err, "could not write \"%s\"", path));
    buffer_free(&rows);
    return ok;
}

bool surrogate_keys_export(const warehouse *w, arena *a, const target *dimension, dv_error *err)
{
    const char *draft = builder_of(w, a, dimension->table);
    const char *copy = sql_render(bind_dimension(w, a, w->names, dimension), EXPORT, err);
    if (!copy || !disk_make_folder(a, w->model->archive, "keys", err))
        return false;
    (void)unlink(draft);
    const int fd = disk_create(draft);
    FILE *file = fd >= 0 ? fdopen(fd, "w") : NULL;
    if (!file)
        return error_system(err, "could not write \"%s\"", draft);
    const bool ok = db_copy_start(w->conn, copy, err) && copy_out(w->conn, file, draft, err) &&
                    ((fflush(file) == 0 && fsync(fileno(file)) == 0) ||
                     error_system(err, "could not write \"%s\"", draft));
    (void)fclose(file);
    return ok;
}

bool surrogate_keys_publish(const warehouse *w, arena *a, const char *table_name, dv_error *err)
{
    const char *path = path_of(w, a, table_name);
    if (rename(builder_of(w, a, table_name), path) != 0)
        return error_system(err, "could not write \"%s\"", path);
    return disk_sync_parent(path, err);
}

void surrogate_keys_discard(const warehouse *w, arena *a, const char *table_name)
{
    (void)unlink(builder_of(w, a, table_name));
}

bool surrogate_keys_save_again(const warehouse *w, arena *a, const target *dimension, dv_error *err)
{
    names columns;
    names types;
    if (!table_describe(w, a, sql_quote_table(a, dimension->schema, dimension->table), &columns,
                        &types, err))
        return false;
    return columns.count == 0 || (surrogate_keys_export(w, a, dimension, err) &&
                                  surrogate_keys_publish(w, a, dimension->table, err));
}

bool surrogate_keys_import(const warehouse *w, arena *a, const target *dimension, dv_error *err)
{
    const char *path = path_of(w, a, dimension->table);
    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT || error_system(err, "could not open \"%s\"", path);
    bool ok = db_run(w->conn, "CREATE TEMP TABLE archived_keys (a bigint, b bytea, c timestamptz)",
                     err) &&
              db_copy_start(w->conn, "COPY pg_temp.archived_keys FROM STDIN", err);
    int64_t rows = 0;
    char *piece = ARENA_NEW(a, char, PIECE_BYTES);
    for (size_t length = 0; ok && (length = fread(piece, 1, PIECE_BYTES, file)) > 0;) {
        for (size_t i = 0; i < length; i++)
            rows += piece[i] == '\n';
        ok = db_copy_write(w->conn, piece, length, err);
    }
    ok = ok && (!ferror(file) || error_system(err, "could not read \"%s\"", path));
    (void)fclose(file);
    sql *q = bind_dimension(w, a, w->names, dimension);
    sql_bind_sql(q, "versions", "TABLE pg_temp.archived_keys");
    sql_bind_template(q, "keep", KEEP);
    const db_rows *last = ok && db_copy_end(w->conn, rows, err)
                              ? sql_query(w->conn, q, IMPORT_END, DB_NO_ARGS, err)
                              : NULL;
    return last && warehouse_run(w, COUNT_ON, DB_ARGS(dimension->table, db_text(last, 0, 0)), err);
}
