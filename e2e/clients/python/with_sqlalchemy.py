"""Reflects a server's tables through SQLAlchemy, as Superset does, and queries them."""

import os

import sqlalchemy as sa
from sqlalchemy.schema import CreateTable

engine = sa.create_engine(os.environ["URL"].replace("postgres://", "postgresql+psycopg://"))
inspector = sa.inspect(engine)
print(inspector.default_schema_name, inspector.get_schema_names(), inspector.has_table("orders"))
print(inspector.has_table("nothing"), inspector.has_index("orders", "orders_pkey"), inspector.has_sequence("s"))
for listing in ("table", "view", "materialized_view", "temp_table", "sequence"):
    print(listing, sorted(getattr(inspector, f"get_{listing}_names")()))
print(inspector.get_enums(), inspector.get_domains(), "orders" in inspector.get_view_definition("big_orders"))
for table in sorted(inspector.get_table_names() + inspector.get_view_names()):
    for part in ("columns", "pk_constraint", "foreign_keys", "indexes", "unique_constraints", "check_constraints"):
        print(table, part, getattr(inspector, f"get_{part}")(table))
    print(table, inspector.get_table_comment(table))

metadata = sa.MetaData()
metadata.reflect(engine)
for table in metadata.sorted_tables:
    print(CreateTable(table).compile(engine))

# The join's condition comes from the foreign key.
customers, orders = metadata.tables["customers"], metadata.tables["orders"]
totals = sa.select(customers.c.name, sa.func.sum(orders.c.total)).join_from(customers, orders)
with engine.connect() as conn:
    print(conn.execute(totals.where(orders.c.total > 1).group_by(customers.c.name).order_by(customers.c.name)).all())
    events = metadata.tables["events"]
    print(sum(conn.execution_options(yield_per=999).scalars(sa.select(events.c.n))))
