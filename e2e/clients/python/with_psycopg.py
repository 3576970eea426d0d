"""Queries a server through psycopg, and prints what comes back."""

import datetime
import decimal
import os
import uuid

import psycopg
from psycopg.types import TypeInfo

with psycopg.connect(os.environ["URL"]) as conn:
    print(conn.info.server_version // 10000, conn.info.encoding, conn.info.timezone)
    for binary in (False, True):
        cursor = conn.execute('SELECT * FROM "Every Type" ORDER BY n4', binary=binary)
        print(cursor.fetchall(), [(c.name, c.type_display) for c in cursor.description])

    moment = datetime.datetime(2024, 2, 29, 1, 2, 3, 4, datetime.UTC)
    values = [1, 2**40, 10**30, 1.5, decimal.Decimal("1.10"), "zoë", b"\0\1", True, uuid.UUID(int=1), [1, None]]
    values += [moment, moment.date(), moment.time(), moment.replace(tzinfo=None), datetime.timedelta(1, 2, 3)]
    for placeholder in ("%t", "%b"):
        print(conn.execute("SELECT " + ", ".join([placeholder] * len(values)), values).fetchone())
    for key in range(7):  # the sixth run prepares the statement
        print(conn.execute("SELECT name FROM customers WHERE id = ANY(%s) ORDER BY 1", [[key, 3]]).fetchall())

    with conn.cursor("named") as cursor:
        cursor.itersize = 1024
        cursor.execute("SELECT n FROM events WHERE kind = %s ORDER BY n", ["k1"])
        print(cursor.fetchmany(2), sum(n for (n,) in cursor))
    print(sum(n for (n,) in conn.cursor().stream("SELECT n FROM events")))
    with conn.cursor().copy("COPY (TABLE customers ORDER BY id) TO STDOUT") as copy:
        print(list(copy.rows()))

    try:
        with conn.transaction():
            conn.execute("SELECT nmae FROM customers")
    except psycopg.errors.UndefinedColumn as error:
        print(error.sqlstate, error.diag.statement_position)
    with conn.pipeline():
        conn.execute("CREATE TEMP TABLE picked (id int)")
        conn.cursor().executemany("INSERT INTO picked VALUES (%s)", [[1], [3]])
        joined = conn.execute("SELECT name FROM picked JOIN customers USING (id) ORDER BY 1")
    print(joined.fetchall(), TypeInfo.fetch(conn, "jsonb"), TypeInfo.fetch(conn, "hstore"))
