"""The shop's database. Run this file to list the refunds that have been paid."""

import sqlite3
from contextlib import closing
from pathlib import Path

FILE = Path(__file__).with_name("shop.db")


def query(sql, *values):
    with closing(sqlite3.connect(FILE)) as database, database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(sql, values)]


def open_shop():
    FILE.unlink(missing_ok=True)
    query("CREATE TABLE orders (order_id, customer, item, total, delivered)")
    query("CREATE TABLE refunds (order_id, amount)")
    for order in [
        ("A-1041", "cust-7731", "desk lamp", 49.0, "-12 days"),
        ("A-1057", "cust-2208", "wool blanket", 85.0, "-3 days"),
        ("A-0988", "cust-5164", "kettle", 32.0, "-70 days"),
    ]:
        query("INSERT INTO orders VALUES (?, ?, ?, ?, date('now', ?))", *order)


if __name__ == "__main__":
    for refund in query("SELECT * FROM refunds"):
        print("Paid ${amount:.2f} for order {order_id}".format(**refund))
