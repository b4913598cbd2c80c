"""usage: old_parquet.py WRITER JULIAN-DAY

Prints a Parquet file with timestamps that DuckDB cannot write. Its one row has noon on 2024-03-01
as a local time (wall) and without a logical type (old), and noon on the given day as an INT96.
"""
import struct
import sys

FALSE, I32, I64, TEXT, LIST, STRUCT = 2, 5, 6, 8, 9, 12  # the types of Thrift's compact protocol
INT64, INT96, TIMESTAMP_MILLIS = 2, 3, 9  # Parquet's


def varint(n):
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)


def i32(n):
    return I32, varint(2 * n)


def i64(n):
    return I64, varint(2 * n)


def text(s):
    return TEXT, varint(len(s)) + s.encode()


def items(values):
    return LIST, bytes([len(values) << 4 | values[0][0]]) + b"".join(v[1] for v in values)


def record(fields):
    return STRUCT, b"".join(bytes([t, 2 * n]) + v for n, (t, v) in fields.items()) + b"\0"


NOON = struct.pack("<q", 1709294400000)
LOCAL_MILLIS = record({8: record({1: (FALSE, b""), 2: record({1: record({})})})})
COLUMNS = [
    ("id", INT64, {}, struct.pack("<q", 1)),
    ("wall", INT64, {6: i32(TIMESTAMP_MILLIS), 10: LOCAL_MILLIS}, NOON),
    ("old", INT64, {6: i32(TIMESTAMP_MILLIS)}, NOON),
    ("int96", INT96, {}, struct.pack("<qi", 12 * 3600 * 10**9, int(sys.argv[2]))),
]

out, schema, chunks = b"PAR1", [record({4: text("row"), 5: i32(len(COLUMNS))})], []
for name, kind, annotations, value in COLUMNS:
    plain = record({1: i32(1), 2: i32(0), 3: i32(3), 4: i32(3)})
    page = record({1: i32(0), 2: i32(len(value)), 3: i32(len(value)), 5: plain})[1] + value
    chunk = {1: i32(kind), 2: items([i32(0)]), 3: items([text(name)]), 4: i32(0), 5: i64(1),
             6: i64(len(page)), 7: i64(len(page)), 9: i64(len(out))}
    chunks.append(record({2: i64(len(out)), 3: record(chunk)}))
    schema.append(record({1: i32(kind), 3: i32(0), 4: text(name), **annotations}))
    out += page
group = record({1: items(chunks), 2: i64(len(out)), 3: i64(1)})
footer = record({1: i32(1), 2: items(schema), 3: i64(1), 4: items([group]), 6: text(sys.argv[1])})[1]
sys.stdout.buffer.write(out + footer + struct.pack("<I", len(footer)) + b"PAR1")
