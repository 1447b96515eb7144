"""A pandas job that reads, cleans, joins, sums and writes a table of sales: pandas_report.py [SECONDS_OF_CPU]"""

import gzip
import io
import sys
import time

import numpy as np
import pandas as pd

ROWS, CUSTOMERS = 50_000, 2000


def make_input():
    random = np.random.default_rng(1)
    sales = {
        "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 365 * 86400, ROWS), unit="s"),
        "customer": random.integers(0, CUSTOMERS, ROWS),
        "product": [f" Item-{number} " for number in random.integers(0, 300, ROWS)],
        "amount": random.gamma(2, 20, ROWS).round(2),
    }
    customers = {"customer": range(CUSTOMERS), "region": random.choice(["north", "east", "south", "west"], CUSTOMERS)}
    return gzip.compress(pd.DataFrame(sales).to_csv(index=False).encode(), 1), pd.DataFrame(customers)


def load(content):
    sales = pd.read_csv(io.BytesIO(content), compression="gzip", parse_dates=["time"])
    sales["product"] = sales["product"].str.strip().str.lower()
    sales["size"] = sales["amount"].apply(lambda amount: "large" if amount > 80 else "small")
    return sales.drop_duplicates().sort_values("time")


def summarize(sales, customers):
    sales = sales.merge(customers, on="customer")
    products = sales.groupby(["region", "product", "size"])["amount"].agg(["sum", "median", "std"])
    days = sales.pivot_table("amount", sales["time"].dt.floor("D"), "region", "sum").rolling(7).mean()
    return products.to_csv(), days.to_json(date_format="iso")


def main(seconds):
    content, customers = make_input()
    end = time.process_time() + seconds
    while time.process_time() < end:
        summarize(load(content), customers)


main(float(sys.argv[1]) if sys.argv[1:] else 3)
