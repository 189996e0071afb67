"""Lay out text for reports."""

from collections.abc import Container, Sequence


def table(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> str:
    """Rows of cells in aligned columns; the columns numbered in `right` align right."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if column in right else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(row, widths))
        ).rstrip()
        for row in rows
    )


def escaped(text: str) -> str:
    """In ASCII, which survives any pipe, with other characters as Python would escape them."""
    return text.encode("ascii", "backslashreplace").decode()
