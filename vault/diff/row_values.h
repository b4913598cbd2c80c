/* SQL for the values of a staged row. */
#ifndef DV_VAULT_DIFF_ROW_VALUES_H
#define DV_VAULT_DIFF_ROW_VALUES_H

#include "vault/load/task.h"

/* Columns, each with the finished SQL that gives its value. */
typedef struct {
    names columns;
    names expressions;
} value_list;

void row_values_add(arena *a, value_list *list, const char *column, const char *expression);

/* These columns of the source, typed; those that the list has are passed over. */
void row_values_add_columns(const task *t, value_list *list, names columns);

/* The target's own key columns, as they are stored. */
void row_values_add_key(const task *t, value_list *list);

/* A staged column, typed; and a part of a key as it is stored, trimmed. */
const char *row_values_typed(arena *a, const source *s, const char *column);
const char *row_values_key_part(const task *t, size_t key, const char *column, bool as_text);

/* Adds a staged hash key, which is the ghost key where the hash rules give none. */
bool row_values_add_hash_key(const task *t, value_list *list, const char *column, size_t key,
                             dv_error *err);

/* Whether the row is a delete, going by delete_when. */
const char *row_values_is_delete(arena *a, const source *s);

/* The row's place in the order of events, for a source with order_by; and the SQL type of that. */
const char *row_values_order(arena *a, const source *s);
const char *row_values_order_type(const source *s);

/* The time in such a value, named _order. NULL unless order_by starts with a date or timestamp. */
const char *row_values_order_time(const source *s);

#endif
