"""Parses the tables of the summary and of the format `text`."""

import collections
import re

Row = collections.namedtuple("Row", "first second line name")
OWN_CODE = "YOUR CODE, by total"
CALLERS = "YOUR CODE that mostly passes its time on to those"
FUNCTIONS = "FUNCTION, with the native code that it calls"
OTHER_WORK = "IMPORTS AND OTHER WORK, by total"
NATIVE = "NATIVE FUNCTION"
EVERY = "EVERY FUNCTION, by self"


def tables_in(text):
    """Returns each table's rows by its heading. `first` and `second` are the two percentages."""
    tables = {}
    for line in text.splitlines():
        if heading := re.fullmatch(r".* HOT LINE  (.*)", line):
            rows = tables[heading[1]] = []
        elif row := re.fullmatch(r" *([\d.]+)% +\S+ +([\d.]+)% +\S+ +(\S+)  (.*)", line):
            rows.append(Row(float(row[1]), float(row[2]), row[3], row[4]))
    return tables


def names(rows):
    return [row.name for row in rows]
