"""Bulk transfer between Polars data frames and SQL tables, in chunks of bounded size."""

from collections.abc import Collection, Iterable, Iterator
from itertools import batched

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
lazy import psycopg

CHUNK_SIZE = 20_000  # Below both databases' limits on the parameters of one statement.
_FETCH_SIZE = 250  # Few enough that row objects are freed before the garbage collector scans them.
_POLARS_TYPES = frozendict(
    {str: pl.String(), int: pl.Int64(), float: pl.Float64(), bytes: pl.Binary(), bool: pl.Boolean()}
)

type Condition = sa.ColumnElement[bool]


def build_in_conditions[T](
    column: sa.ColumnElement[T], values: Iterable[T], chunk_size: int = CHUNK_SIZE
) -> list[Condition]:
    """Split `column IN values` into conditions of at most `chunk_size` values each."""
    return [column.in_(chunk) for chunk in batched(values, chunk_size, strict=False)]


def iter_column_chunks(
    connection: sa.Connection, query: sa.Select, chunk_size: int = CHUNK_SIZE
) -> Iterator[list[list]]:
    """Yield the result of `query` as one list per column, about `chunk_size` rows at a time."""
    with connection.execute(query, execution_options={"yield_per": _FETCH_SIZE}) as result:
        columns: list[list] = []
        for rows in result.partitions(_FETCH_SIZE):
            columns = columns or [[] for _ in rows[0]]
            for column, values in zip(columns, zip(*rows, strict=True), strict=True):
                column.extend(values)
            if len(columns[0]) >= chunk_size:
                yield columns
                columns = []
        if columns:
            yield columns


def get_query_schema(query: sa.Select) -> dict[str, pl.DataType]:
    return {name: _POLARS_TYPES[column.type.python_type] for name, column in query.selected_columns.items()}


def read_frame(
    connection: sa.Connection, query: sa.Select, any_of: list[Condition] | None = None
) -> pl.DataFrame:
    """Read the result of `query`. With `any_of`, run it once per condition and concatenate the results."""
    frame_schema = get_query_schema(query)
    statements = [query] if any_of is None else [query.where(condition) for condition in any_of]
    frames = [
        pl.DataFrame(columns, frame_schema, orient="col")
        for statement in statements
        for columns in iter_column_chunks(connection, statement)
    ]
    return pl.concat(frames) if frames else pl.DataFrame(schema=frame_schema)


def insert_rows(connection: sa.Connection, table: sa.Table, rows: pl.DataFrame) -> None:
    # The driver binds a null more slowly than a value, and most columns are null in most imports.
    rows = rows.select(column.name for column in rows if column.count())
    column_list = ", ".join(f'"{name}"' for name in rows.columns)
    for chunk in rows.iter_slices(CHUNK_SIZE):
        if connection.dialect.name == "postgresql":
            _copy_rows(connection, f"COPY {table.name} ({column_list}) FROM STDIN (FORMAT csv)", chunk)
        else:
            placeholders = ", ".join("?" * chunk.width)
            statement = f"INSERT INTO {table.name} ({column_list}) VALUES ({placeholders})"
            connection.exec_driver_sql(statement, chunk.rows())


def _copy_rows(connection: sa.Connection, statement: str, rows: pl.DataFrame) -> None:
    binary_columns = [name for name, dtype in rows.schema.items() if dtype == pl.Binary]
    rows = rows.with_columns((r"\x" + pl.col(name).bin.encode("hex")).alias(name) for name in binary_columns)
    driver_connection = connection.connection.driver_connection
    assert isinstance(driver_connection, psycopg.Connection)
    with driver_connection.cursor() as cursor, cursor.copy(statement) as copy:
        # Quoting all text distinguishes the empty string from NULL.
        copy.write(rows.write_csv(include_header=False, quote_style="non_numeric"))


def delete_rows(connection: sa.Connection, table: sa.Table, keys: pl.DataFrame) -> None:
    """Delete the rows that equal a row of `keys` in every column of `keys`."""
    statement = table.delete().where(*(table.c[name] == sa.bindparam(name) for name in keys.columns))
    for chunk in keys.iter_slices(CHUNK_SIZE):
        connection.execute(statement, chunk.to_dicts())


def upsert_rows(
    connection: sa.Connection, table: sa.Table, rows: pl.DataFrame, *, preserved_columns: Collection[str] = ()
) -> None:
    """Insert `rows`. On a primary key conflict, update every column except `preserved_columns`."""
    insert = postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)
    primary_key = table.primary_key.columns.keys()
    updates = {
        name: insert.excluded[name] for name in rows.columns if name not in (*primary_key, *preserved_columns)
    }
    statement = (
        insert.on_conflict_do_update(index_elements=primary_key, set_=updates)
        if updates
        else insert.on_conflict_do_nothing()
    )
    for chunk in rows.iter_slices(CHUNK_SIZE):
        connection.execute(statement, chunk.to_dicts())
