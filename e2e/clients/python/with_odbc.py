"""Browses and queries a server through psqlODBC with cursors, as Tableau sets it up."""

import datetime
import os
import sys
from collections.abc import Iterable
from urllib.parse import urlsplit

import pyodbc


def show(title: str, rows: Iterable[pyodbc.Row], width: int | None = None) -> None:
    for row in rows:
        print(title, tuple(row)[:width])


url = urlsplit(os.environ["URL"])
conn = pyodbc.connect(
    f"Driver={sys.prefix}/lib/psqlodbcw.so;Server={url.hostname};Port={url.port};Database={url.path[1:]};"
    f"Uid={url.username};Pwd={url.password};UseDeclareFetch=1;Fetch=2048;BoolsAsChar=0",
    autocommit=True,
)
cursor = conn.cursor()
print(conn.getinfo(pyodbc.SQL_DBMS_NAME), conn.getinfo(pyodbc.SQL_MAX_IDENTIFIER_LEN))
show("table", cursor.tables(tableType="TABLE,VIEW"))
show("type", cursor.getTypeInfo(pyodbc.SQL_NUMERIC))
show("procedure", cursor.procedures(schema="public"))
for table in ("customers", "orders", "order_lines", "Every Type", "events", "big_orders"):
    show("column", cursor.columns(table, schema="public"), 18)  # the driver's own columns follow, with OIDs
    show("primary key", cursor.primaryKeys(table, schema="public"))
    show("foreign key", cursor.foreignKeys(foreignTable=table, foreignSchema="public"))
    show("referred to", cursor.foreignKeys(table=table, schema="public"))
    show("index", cursor.statistics(table, schema="public"), 10)

show("row", cursor.execute('SELECT * FROM "Every Type" ORDER BY n4'))
print(cursor.description)
for key in range(3):
    show("found", cursor.execute("SELECT name FROM customers WHERE id = ? OR born < ?", key, datetime.date(1900, 1, 1)))

for conn.autocommit in (True, False):
    try:
        conn.execute("SELECT 1 GROUP BY 2")
    except pyodbc.Error as error:
        print(error.args[0])
    events = conn.execute("SELECT n FROM events ORDER BY n")
    first = events.fetchmany(2500)
    show("meanwhile", conn.execute("SELECT count(*) FROM orders"))
    print(sum(n for (n,) in first + events.fetchall()))

conn.execute('CREATE LOCAL TEMPORARY TABLE "#t" (id INTEGER) ON COMMIT PRESERVE ROWS')
cursor.executemany('INSERT INTO "#t" VALUES (?)', [[1], [7]])
show("joined", conn.execute('SELECT name FROM "#t" JOIN customers USING (id)'))
conn.execute('DROP TABLE "#t"')
conn.commit()
