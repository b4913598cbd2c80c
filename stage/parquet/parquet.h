/* A Parquet file as typed CSV (see stage/csv/typed_csv.h), by way of the program `duckdb`. */
#ifndef DV_STAGE_PARQUET_PARQUET_H
#define DV_STAGE_PARQUET_PARQUET_H

#include "stage/format/formats.h"

extern const table_ops PARQUET_TABLE;

#endif
