"""What a command says of a table."""

from mdat.table.table import Table


def describe(table: Table) -> str:
    return f"{table.examples.describe()}\n{table.splits.describe()}"
