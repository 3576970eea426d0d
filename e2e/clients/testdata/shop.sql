CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL, email varchar(80), born date);
COMMENT ON TABLE customers IS 'People who buy';
COMMENT ON COLUMN customers.email IS 'May be shared';
INSERT INTO customers VALUES (1, 'ann', 'ann@example.com', '1990-02-28'), (2, 'bob', NULL, NULL), (3, 'zoë', '', '2000-01-01');

CREATE TABLE orders (id bigint PRIMARY KEY, customer_id int NOT NULL REFERENCES customers, total numeric(10,2), placed timestamptz);
INSERT INTO orders VALUES (1, 1, 9.50, '2024-03-10 07:30+00'), (2, 1, 120, '2024-11-03 05:30+00'), (3, 3, NULL, NULL);

CREATE TABLE order_lines (line smallint, order_id bigint REFERENCES orders, item char(4), PRIMARY KEY (order_id, line));
INSERT INTO order_lines VALUES (1, 1, 'tea'), (2, 1, 'cups');

CREATE TABLE "Every Type" (
    flag bool, n2 int2, n4 int4, n8 int8, f4 float4, f8 float8, exact numeric, money numeric(8,3), words text, short varchar(5),
    padded char(3), day date, clock time(3), local timestamp, instant timestamptz, span interval, bytes bytea, id uuid,
    raw json, doc jsonb, numbers int[], tags text[]
);
INSERT INTO "Every Type" VALUES (
    true, -2, 4, 9007199254740993, 0.1, 1e-300, 12345678901234567890.000001, -1.5, 'zoë''s', 'abc',
    'a', '2024-02-29', '23:59:59.999', '1999-12-31 23:59:59.999999', '2024-03-10 07:30+00', '3 days 04:05:06.7', '\x00ff',
    '00000000-0000-4000-8000-0000000000ff', '{"b": 1,  "a": 2}', '{"b": 1, "a": [null]}', '{1,NULL}', '{"a b",""}'
);
INSERT INTO "Every Type" DEFAULT VALUES;
