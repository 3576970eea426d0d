"""Presses Tab in the psql named by the argument, and prints what each line becomes."""

import os
import pty
import re
import sys

LINES = [
    "SELECT * FROM cust",
    "SELECT * FROM public.order_l",
    'SELECT * FROM "Ev',
    "SELECT * FROM pg_catalog.pg_attri",
    "SELECT * FROM information_schema.key_c",
    "SELECT * FROM customers WHERE ema",
    "SELECT * FROM big_orders WHERE tot",
    r"\d even",
    r"\dv big",
    r"\dn pub",
    r"\df split_p",
    "DROP VIEW big",
    "SET search_p",
    "SHOW extra_f",
    "ALTER ROLE pgw",
    "ALTER TABLE orders ALTER COLUMN total TYPE float4",
]
PROMPT = "ready>"

pid, terminal = pty.fork()
if pid == 0:
    arguments = ["psql", "-X", "-v", f"PROMPT1={PROMPT}", "-v", f"HISTFILE={os.devnull}", os.environ["URL"]]
    os.execve(sys.argv[1], arguments, {"TERM": "dumb", "COLUMNS": "200", "INPUTRC": os.devnull})


def read_until(pattern: str) -> re.Match[str]:
    text = ""
    while not (found := re.search(pattern, text, re.DOTALL)):
        text += os.read(terminal, 4096).decode()
    return found


read_until(PROMPT)
for line in LINES:
    # After the Tab, the line becomes the argument of \echo, with Ctrl-A and Ctrl-E.
    os.write(terminal, f"{line}\t\x01\\echo :VERSION_NUM '\x05'\n".encode())
    print(line, "->", read_until(rf"\n\d+ ([^\r]*)\r\n.*{PROMPT}")[1])
os.write(terminal, b"\\q\n")
os.waitpid(pid, 0)
