#include "stage/copy/copy_binary.h"

/* The signature, no flags and no extension. The string's own NUL is the last byte. */
static const char HEADER[] = "PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0";

static bool transmit(copy_binary *c, span bytes, dv_error *err)
{
    c->used.bytes_sent += (int64_t)bytes.length;
    return db_copy_write(c->conn, bytes.data, bytes.length, err);
}

static bool start(copy_binary *c, dv_error *err)
{
    if (!c->conn)
        c->conn = pool_take(c->connections, err);
    if (!c->conn || !db_copy_start(c->conn, c->statement, err))
        return false;
    c->started = true;
    return transmit(c, (span){HEADER, sizeof HEADER}, err);
}

static bool transmit_all(copy_binary *c, span more, dv_error *err)
{
    if (!c->started && !start(c, err))
        return false;
    return transmit(c, (span){c->out.data, c->out.length}, err) && transmit(c, more, err);
}

bool copy_binary_send(copy_binary *c, span more, dv_error *err)
{
    if (c->kept) {
        buffer_add(c->kept, c->out.data, c->out.length);
        buffer_add(c->kept, more.data, more.length);
        c->out.length = 0;
        return true;
    }
    const double began = clock_seconds();
    const bool ok = transmit_all(c, more, err);
    c->out.length = 0;
    c->used.wait_seconds += clock_seconds() - began;
    return ok;
}

bool copy_binary_take_over(copy_binary *c, copy_binary *from, dv_error *err)
{
    c->rows += from->rows;
    if (from->rows == 0)
        return true;
    if (!copy_binary_send(from, (span){0}, err))
        return false;
    return copy_binary_send(c, (span){from->kept->data, from->kept->length}, err);
}

bool copy_binary_end(copy_binary *c, dv_error *err)
{
    if (c->rows == 0)
        return true;
    if (!copy_binary_send(c, (span){"\377\377", 2}, err))
        return false;
    const double began = clock_seconds();
    const bool ok = db_copy_end(c->conn, c->rows, err);
    c->used.wait_seconds += clock_seconds() - began;
    c->rows = 0;
    c->started = false;
    return ok;
}

db *copy_binary_pause(copy_binary *c, dv_error *err)
{
    if (c->started && !copy_binary_end(c, err))
        return NULL;
    if (!c->conn)
        c->conn = pool_take(c->connections, err);
    return c->conn;
}
