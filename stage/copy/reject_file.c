/* Each row lies in the file as its length, and then its COPY fields from `part` on. */
#include "stage/copy/reject_file.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/db/sql.h"
#include "stage/copy/copy_binary.h"
#include "stage/io/temp_file.h"

enum { FIELD_COUNT = 7, BYTEA_OID = 17, ESCAPE_BYTES = 4, FIXED_BYTES = 64 };

struct reject_file {
    arena *a;
    const char *folder;
    size_t key_count;
    size_t hash_bytes;
    pthread_mutex_t lock;
    FILE *file;
    int64_t rows;
    buffer tail;
};

static const char COPY_REJECTS[] =
    "COPY {table} (batch_id, part, line_number, raw, reason, keys, keys_sure)\n"
    "FROM STDIN (FORMAT binary)";

reject_file *reject_file_new(const char *folder, size_t key_count, size_t hash_bytes)
{
    arena *a = arena_new();
    reject_file *s = ARENA_NEW(a, reject_file, 1);
    *s = (reject_file){
        .a = a, .folder = arena_copy(a, folder), .key_count = key_count, .hash_bytes = hash_bytes};
    pthread_mutex_init(&s->lock, NULL);
    return s;
}

void reject_file_free(reject_file *rejects)
{
    if (!rejects)
        return;
    if (rejects->file)
        (void)fclose(rejects->file);
    buffer_free(&rejects->tail);
    pthread_mutex_destroy(&rejects->lock);
    arena_free(rejects->a);
}

/* Takes the next piece of the readable form off `rest`. It may lie in `escape`. */
static span next_piece(span *rest, char escape[ESCAPE_BYTES + 1])
{
    const size_t valid = text_valid_length(rest->data, rest->length);
    span piece = {rest->data, valid};
    if (valid == 0) {
        escape[0] = '\\';
        escape[1] = 'x';
        text_hex((const uint8_t *)rest->data, 1, escape + 2);
        piece = (span){escape, ESCAPE_BYTES};
    }
    const size_t taken = valid > 0 ? valid : 1;
    *rest = (span){rest->data + taken, rest->length - taken};
    return piece;
}

char *reject_file_readable(arena *a, span raw)
{
    char escape[ESCAPE_BYTES + 1];
    buffer text = {0};
    while (raw.length > 0) {
        const span piece = next_piece(&raw, escape);
        buffer_add(&text, piece.data, piece.length);
    }
    return buffer_finish(&text, a);
}

static char *put_keys(const reject_file *s, const rejected_row *row, char *start)
{
    /* One dimension, that may have NULLs, counted from 1. */
    const size_t array_header[] = {1, 1, BYTEA_OID, s->key_count, 1};
    char *at = start + sizeof(uint32_t);
    for (size_t i = 0; i < COUNT_OF(array_header); i++)
        at = copy_binary_put_32(at, array_header[i]);
    for (size_t k = 0; k < s->key_count; k++) {
        const span hash = {(const char *)row->keys + k * s->hash_bytes, s->hash_bytes};
        at = copy_binary_put_value(at, row->traits[k].ghost ? (span){0} : hash);
    }
    copy_binary_put_32(start, (size_t)(at - start) - sizeof(uint32_t));
    return at;
}

/* The fields behind `raw`. */
static span encode_tail(reject_file *s, const rejected_row *row)
{
    const span reason = {row->reason, strlen(row->reason)};
    char *start = buffer_reserve(&s->tail, FIXED_BYTES + reason.length +
                                               s->key_count * (sizeof(uint32_t) + s->hash_bytes));
    char *at = copy_binary_put_value(start, reason);
    text_repair(at - reason.length, reason.length);
    at = copy_binary_put_value(put_keys(s, row, at), (span){row->keys_sure ? "\1" : "", 1});
    return (span){start, (size_t)(at - start)};
}

static bool put(const reject_file *s, span bytes)
{
    return fwrite(bytes.data, 1, bytes.length, s->file) == bytes.length;
}

static bool failed(const reject_file *s, dv_error *err)
{
    return error_system(err, "could not keep rejected rows in \"%s\"", s->folder);
}

static bool write_row(reject_file *s, const rejected_row *row)
{
    char escape[ESCAPE_BYTES + 1];
    size_t raw_bytes = 0;
    for (span rest = row->raw; rest.length > 0;)
        raw_bytes += next_piece(&rest, escape).length;
    char head[FIXED_BYTES];
    const char *end = copy_binary_put_32(
        copy_binary_put_bigint(copy_binary_put_integer(head, row->part), row->line), raw_bytes);
    const span tail = encode_tail(s, row);
    const size_t length = (size_t)(end - head) + raw_bytes + tail.length;

    bool ok = put(s, (span){(const char *)&length, sizeof length}) &&
              put(s, (span){head, (size_t)(end - head)});
    for (span rest = row->raw; ok && rest.length > 0;)
        ok = put(s, next_piece(&rest, escape));
    s->rows++;
    return ok && put(s, tail);
}

static bool open_file(reject_file *s, dv_error *err)
{
    const int fd = temp_file_open(s->folder, err);
    if (fd < 0)
        return false;
    s->file = fdopen(fd, "w+");
    if (!s->file) {
        failed(s, err);
        close(fd);
    }
    return s->file != NULL;
}

static bool append(reject_file *s, const rejected_row *row, dv_error *err)
{
    if (!s->file && !open_file(s, err))
        return false;
    if (!write_row(s, row))
        return failed(s, err);
    return true;
}

bool reject_file_add(reject_file *s, const rejected_row *row, dv_error *err)
{
    pthread_mutex_lock(&s->lock);
    const bool ok = append(s, row, err);
    pthread_mutex_unlock(&s->lock);
    return ok;
}

static bool send_row(const reject_file *s, int64_t batch_id, copy_binary *to, dv_error *err)
{
    size_t left = 0;
    if (fread(&left, sizeof left, 1, s->file) != 1)
        return failed(s, err);
    const char *end = copy_binary_put_bigint(
        copy_binary_put_16(buffer_reserve(&to->out, FIXED_BYTES), FIELD_COUNT), batch_id);
    to->out.length = (size_t)(end - to->out.data);
    while (left > 0) {
        const size_t piece = left < COPY_SEND_BYTES ? left : COPY_SEND_BYTES;
        if (fread(buffer_reserve(&to->out, piece), piece, 1, s->file) != 1)
            return failed(s, err);
        to->out.length += piece;
        left -= piece;
        if (to->out.length >= COPY_SEND_BYTES && !copy_binary_send(to, (span){0}, err))
            return false;
    }
    to->rows++;
    return true;
}

bool reject_file_send(reject_file *rejects, db *conn, const char *table, int64_t batch_id,
                      dv_error *err)
{
    if (!rejects)
        return true;
    sql *q = sql_new(rejects->a, NULL);
    sql_bind_sql(q, "table", table);
    copy_binary to = {.statement = sql_render(q, COPY_REJECTS, err), .conn = conn};
    if (!to.statement)
        return false;
    if (fseek(rejects->file, 0, SEEK_SET) != 0)
        return failed(rejects, err);
    bool ok = true;
    while (ok && to.rows < rejects->rows)
        ok = send_row(rejects, batch_id, &to, err);
    ok = ok && copy_binary_end(&to, err);
    buffer_free(&to.out);
    return ok;
}
