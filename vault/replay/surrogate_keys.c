#include "vault/replay/surrogate_keys.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/disk.h"
#include "common/db/transaction.h"
#include "vault/target/mart.h"

enum { PIECE_BYTES = 64 * 1024 };

/* A key's valid_from changes only once, when its inferred member is delivered. The later one
 * counts. */
static const char KEEP[] =
    "INSERT INTO {keys} AS k SELECT DISTINCT ON (_sk) * FROM ({versions}) v(_sk, _hk, valid_from)\n"
    " ORDER BY _sk, valid_from DESC\n"
    "    ON CONFLICT (_sk) DO UPDATE SET valid_from = excluded.valid_from\n"
    " WHERE k.valid_from < excluded.valid_from";

static const char UNDONE[] =
    "SELECT {sk}, {hk}, valid_from FROM {table} WHERE batch_id = ANY ({ids})\n"
    "UNION ALL SELECT {sk}, {hk}, valid_from FROM {before_images} WHERE batch_id = ANY ({ids})";

static const char EXPORT[] =
    "COPY (SELECT _sk, _hk, valid_from FROM {keys}\n"
    "      UNION ALL SELECT {sk}, {hk}, valid_from FROM {table} WHERE {sk} > 0\n"
    "      UNION ALL SELECT {sk}, {hk}, valid_from FROM {before_images}) TO STDOUT";

/* An erasure may have handed a key on to a token since the database was backed up. It is no
 * UPDATE, which on a cluster could not read a temporary table. */
static const char IMPORT_END[] =
    "INSERT INTO {keys} SELECT DISTINCT ON (_sk) _sk, a.b, valid_from\n"
    "  FROM {keys} k JOIN pg_temp.archived_keys a ON a.a = k._sk AND a.b <> k._hk\n"
    "    ON CONFLICT (_sk) DO UPDATE SET _hk = excluded._hk;\n"
    "{keep}; DROP TABLE pg_temp.archived_keys; SELECT max(_sk) FROM {keys}";

static const char RAISE_LAST_KEY[] =
    "UPDATE {ledger}.targets SET last_key = greatest(last_key, $2) WHERE target = $1";

static sql *bind_dimension(const warehouse *w, arena *a, const sql *parent, const target *t)
{
    sql *q = sql_new(a, parent);
    sql_bind_table(q, "table", t->schema, t->table);
    sql_bind_sql(q, "before_images", table_auxiliary_name(a, w->model, t, BEFORE_IMAGES_SUFFIX));
    sql_bind_sql(q, "keys", table_auxiliary_name(a, w->model, t, FORMER_KEYS_SUFFIX));
    sql_bind_name(q, "sk", mart_key_column(a, t->name));
    sql_bind_name(q, "hk", t->hash_key);
    return q;
}

const char *surrogate_keys_path(arena *a, const model *m, const char *table_name)
{
    return arena_printf(a, "%s/keys/%s.tsv", m->archive, table_name);
}

static const char *temporary_path_of(const warehouse *w, arena *a, const char *table_name)
{
    return arena_printf(a, "%s.new", surrogate_keys_path(a, w->model, table_name));
}

bool surrogate_keys_add(const warehouse *w, arena *a, const sql *q, const target *dimension,
                        dv_error *err)
{
    sql *own = bind_dimension(w, a, q, dimension);
    sql_bind_template(own, "versions", UNDONE);
    names columns;
    names types;
    if (!table_describe(w, a, sql_render(own, "{table}", err), &columns, &types, err))
        return false;
    if (columns.count == 0)
        return true;
    return sql_run(w->conn, own, KEEP, DB_NO_ARGS, err);
}

static bool copy_out(db *conn, FILE *file, const char *path, dv_error *err)
{
    buffer rows = {0};
    bool ok = true;
    int64_t total = -1;
    while (ok && total < 0) {
        rows.length = 0;
        ok = db_copy_read(conn, &rows, PIECE_BYTES, &total, err);
        if (ok && rows.length > 0 && fwrite(rows.data, rows.length, 1, file) != 1)
            ok = error_system(err, "could not write \"%s\"", path);
    }
    buffer_free(&rows);
    return ok;
}

bool surrogate_keys_export(const warehouse *w, arena *a, const target *dimension, dv_error *err)
{
    const char *temporary = temporary_path_of(w, a, dimension->table);
    const char *copy = sql_render(bind_dimension(w, a, w->names, dimension), EXPORT, err);
    if (!copy || !disk_make_folder(a, w->model->archive, "keys", err))
        return false;
    (void)unlink(temporary);
    const int fd = disk_create(temporary);
    FILE *file = fd >= 0 ? fdopen(fd, "w") : NULL;
    if (!file)
        return error_system(err, "could not write \"%s\"", temporary);
    bool ok = db_copy_start(w->conn, copy, err);
    if (ok)
        ok = copy_out(w->conn, file, temporary, err);
    if (ok && (fflush(file) != 0 || !disk_sync_file(fileno(file))))
        ok = error_system(err, "could not write \"%s\"", temporary);
    (void)fclose(file);
    return ok;
}

bool surrogate_keys_publish(const warehouse *w, arena *a, const char *table_name, dv_error *err)
{
    return disk_rename(temporary_path_of(w, a, table_name),
                       surrogate_keys_path(a, w->model, table_name), err);
}

void surrogate_keys_discard(const warehouse *w, arena *a, const char *table_name)
{
    (void)unlink(temporary_path_of(w, a, table_name));
}

bool surrogate_keys_save_again(const warehouse *w, arena *a, const target *dimension, dv_error *err)
{
    names columns;
    names types;
    if (!table_describe(w, a, sql_quote_table(a, dimension->schema, dimension->table), &columns,
                        &types, err))
        return false;
    if (columns.count == 0)
        return true;
    /* Ending the transaction also ends a COPY that a failed write has left unfinished. */
    if (!transaction_begin(w->conn, w->model, TRANSACTION_WRITE, err))
        return false;
    const bool exported = surrogate_keys_export(w, a, dimension, err);
    if (!transaction_end(w->conn, exported, err))
        return false;
    return surrogate_keys_publish(w, a, dimension->table, err);
}

static bool copy_in(db *conn, arena *a, FILE *file, const char *path, dv_error *err)
{
    if (!db_run(conn, "CREATE TEMP TABLE archived_keys (a bigint, b bytea, c timestamptz)", err) ||
        !db_copy_start(conn, "COPY pg_temp.archived_keys FROM STDIN", err))
        return false;
    int64_t rows = 0;
    char *piece = ARENA_NEW(a, char, PIECE_BYTES);
    for (size_t length = 0; (length = fread(piece, 1, PIECE_BYTES, file)) > 0;) {
        for (size_t i = 0; i < length; i++)
            rows += piece[i] == '\n';
        if (!db_copy_write(conn, piece, length, err))
            return false;
    }
    if (ferror(file))
        return error_system(err, "could not read \"%s\"", path);
    return db_copy_end(conn, rows, err);
}

bool surrogate_keys_import(const warehouse *w, arena *a, const target *dimension, dv_error *err)
{
    const char *path = surrogate_keys_path(a, w->model, dimension->table);
    FILE *file = fopen(path, "re");
    if (!file && errno == ENOENT)
        return true;
    if (!file)
        return error_system(err, "could not open \"%s\"", path);
    const bool copied = copy_in(w->conn, a, file, path, err);
    (void)fclose(file);
    if (!copied)
        return false;
    sql *q = bind_dimension(w, a, w->names, dimension);
    sql_bind_sql(q, "versions", "TABLE pg_temp.archived_keys");
    sql_bind_template(q, "keep", KEEP);
    const db_rows *last = sql_query(w->conn, q, IMPORT_END, DB_NO_ARGS, err);
    if (!last)
        return false;
    return warehouse_run(w, RAISE_LAST_KEY, DB_ARGS(dimension->table, db_text(last, 0, 0)), err);
}
