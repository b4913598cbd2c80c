#include "common/db/meter.h"

#include <sys/resource.h>

meter meter_start(const db *conn)
{
    return (meter){.conn = conn,
                   .started = clock_seconds(),
                   .cpu_before = clock_thread_seconds(),
                   .used_before = conn ? db_used(conn) : (db_usage){0}};
}

step_cost meter_stop(const meter *m, const char *name, const char *table, int64_t rows)
{
    struct rusage process;
    getrusage(RUSAGE_SELF, &process);
    const db_usage used = m->conn ? db_used(m->conn) : m->used_before;
    return (step_cost){.name = name,
                       .target = table,
                       .rows = rows,
                       .bytes_sent = used.bytes_sent - m->used_before.bytes_sent,
                       .seconds = clock_seconds() - m->started,
                       .cpu_seconds = clock_thread_seconds() - m->cpu_before,
                       .wait_seconds = used.wait_seconds - m->used_before.wait_seconds,
                       .peak_memory = (int64_t)process.ru_maxrss * 1024};
}

void meter_add(arena *a, step_costs *costs, step_cost cost)
{
    for (size_t i = 0; i < costs->count; i++) {
        step_cost *sum = &costs->items[i];
        if (!text_equal(sum->name, cost.name) || !text_equal(sum->target, cost.target))
            continue;
        sum->rows = cost.rows > sum->rows ? cost.rows : sum->rows;
        sum->bytes_sent += cost.bytes_sent;
        sum->seconds += cost.seconds;
        sum->cpu_seconds += cost.cpu_seconds;
        sum->wait_seconds += cost.wait_seconds;
        sum->peak_memory = cost.peak_memory;
        return;
    }
    *ARENA_PUSH(a, costs->items, costs->count) = cost;
}

void meter_add_all(arena *a, step_costs *list, step_costs more)
{
    for (size_t i = 0; i < more.count; i++)
        meter_add(a, list, more.items[i]);
}
