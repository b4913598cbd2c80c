/* What DuckDB is asked. It reads the Parquet file from its standard input, so no file's name is in
 * the SQL, and columns are named by their position. */
#ifndef DV_STAGE_PARQUET_DUCKDB_SQL_H
#define DV_STAGE_PARQUET_DUCKDB_SQL_H

#include "stage/parquet/column_type.h"

/* Goes before either statement. */
extern const char DUCKDB_SETUP[];

/* Prints a JSON object: `columns` has the `name` and `type` of each, and `wide_decimal` names a
 * column that DuckDB would round, or is null. Unless it is null, `timestamps` has the type that is
 * meant by each timestamp to which DuckDB gives no zone, in the order of the schema. */
extern const char DUCKDB_DESCRIBE[];

/* Prints the rows as typed CSV (see stage/csv/typed_csv.h), without a header. `labels` gets the
 * name of each field. */
const char *duckdb_sql_rows(arena *a, const column_type *columns, size_t count, names *labels);

#endif
