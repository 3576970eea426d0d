"""Queries a server through asyncpg, which looks types up in the catalog."""

import asyncio
import os

import asyncpg


async def main() -> None:
    async with asyncpg.create_pool(os.environ["URL"], min_size=1, max_size=1) as pool:
        print(await pool.fetch('SELECT * FROM "Every Type" ORDER BY n4'))
        print(await pool.fetch("SELECT name FROM customers WHERE id = ANY($1::int[]) ORDER BY 1", [1, 3]))
        async with pool.acquire() as conn, conn.transaction():
            print(sum([row["n"] async for row in conn.cursor("SELECT n FROM events", prefetch=999)]))


asyncio.run(main())
