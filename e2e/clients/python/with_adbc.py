"""Reads a server into Arrow through ADBC, which uses binary COPY."""

import os

import pyarrow.compute
from adbc_driver_postgresql import dbapi

with dbapi.connect(os.environ["URL"].replace("postgres://", "postgresql://")) as conn, conn.cursor() as cursor:
    print(conn.adbc_get_info()["vendor_name"], conn.adbc_current_catalog, conn.adbc_current_db_schema)
    print(sorted(conn.adbc_get_table_types()), conn.adbc_get_table_schema("orders"))
    objects = conn.adbc_get_objects(catalog_filter=conn.adbc_current_catalog, db_schema_filter="public")
    for schema in objects.read_all().to_pylist()[0]["catalog_db_schemas"]:
        for table in sorted(schema["db_schema_tables"], key=lambda table: table["table_name"]):
            table["table_columns"].sort(key=lambda column: column["ordinal_position"])
            table["table_constraints"].sort(key=lambda constraint: constraint["constraint_name"])
            print(table)

    cursor.execute('SELECT * FROM "Every Type" ORDER BY n4')
    table = cursor.fetch_arrow_table()
    print(table.schema, table.to_pylist())
    cursor.execute("SELECT n FROM events")
    print(pyarrow.compute.sum(cursor.fetch_arrow_table()["n"]))
    cursor.execute("SELECT name FROM customers WHERE id > $1 ORDER BY id", (1,))
    print(cursor.fetchall())
    print(cursor.adbc_execute_schema("SELECT total, placed FROM orders"))
