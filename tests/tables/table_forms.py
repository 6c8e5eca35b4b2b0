"""One small table, and the many ways in which people save it."""

import codecs
import csv
import gzip
import io
from datetime import date, timedelta

import numpy as np

from downslope.tables import Encoder, Target, read_table

HEADER = ["town", "area", "price", "rooms", "sold", "garden", "offer"]
TOWNS = ["Ayr", "Málaga", "Le Havre"]


def clean_rows(count=60):
    rng = np.random.default_rng(0)
    return [
        [
            TOWNS[rng.integers(3)],
            f"{rng.uniform(20, 200):.2f}",
            str(rng.integers(800, 2_000_000)),
            str(rng.integers(1, 6)),
            str(date(2020, 1, 1) + timedelta(int(rng.integers(900)))),
            ["yes", "no"][rng.integers(2)],
            f"{rng.uniform(-50, 5000):.2f}",
        ]
        for _ in range(count)
    ]


def as_csv(rows=None, header=HEADER, separator=",", end="\n", **options):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=end, **options)
    writer.writerows(([header] if header else []) + (clean_rows() if rows is None else rows))
    return text.getvalue()


def changed(**changes):
    """The clean rows, with a function applied to each cell of some columns."""
    functions = [changes.get(name, str) for name in HEADER]
    return [[f(cell) for f, cell in zip(functions, row, strict=True)] for row in clean_rows()]


def sometimes(change):
    """Changes every seventh cell."""
    calls = iter(range(10**6))
    return lambda cell: change(cell) if next(calls) % 7 == 3 else cell


def grouped(cell, thousands=",", mark="."):
    number = f"{float(cell):,.2f}" if "." in cell else f"{int(cell):,}"
    return number.translate({ord(","): thousands, ord("."): mark})


def all_numbers(change):
    return changed(area=change, price=change, offer=change)


def dated(spelling):
    return as_csv(changed(sold=lambda cell: date.fromisoformat(cell).strftime(spelling)))


def totals(label="Total"):
    sums = [sum(float(row[at]) for row in clean_rows()) for at in (1, 2, 3, 6)]
    return [label, f"{sums[0]:.2f}", f"{sums[1]:.0f}", f"{sums[2]:.0f}", "", "", f"{sums[3]:.2f}"]


def averages(label):
    means = [f"{float(cell) / 60:.2f}" if cell else "" for cell in totals("")]
    return [label, *means[1:4], "2021-01-01", "no", means[6]]


def accounting(cell):
    return f" $ ({grouped(cell[1:])})" if cell.startswith("-") else f" $ {grouped(cell)} "


def boxed():
    lines = ["| " + " | ".join(row) + " |" for row in [HEADER, *clean_rows()]]
    return "\n".join([lines[0], "|" + "---|" * 7, *lines[1:]])


def inserted(row, at=20):
    return [*clean_rows()[:at], row, *clean_rows()[at:]]


def aligned():
    cells = [[f'"{c}"' if " " in c else c for c in row] for row in [HEADER, *clean_rows()]]
    return "".join("".join(cell.rjust(12) for cell in row) + "\n" for row in cells)


def comma(cell):
    return cell.replace(".", ",")


UNITS = ["", "m²", "EUR", "", "", "", "EUR"]
DATE_SPELLINGS = [
    *["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m.%d.%Y", "%m/%d/%y", "%Y/%m/%d", "%Y%m%d"],
    *["%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%A, %B %d, %Y", "%a %b %d 00:00:00 EST %Y"],
    *["%Y-%m-%dT00:00:00Z", "%m/%d/%Y 12:00 AM", "%d/%b/%Y:00:00:00 +0000"],
]

TEXT_FORMS = {
    "semicolons": lambda: as_csv(separator=";"),
    "tabs": lambda: as_csv(separator="\t"),
    "bars": lambda: as_csv(separator="|"),
    "runs of spaces": aligned,
    "gzip": lambda: gzip.compress(as_csv().encode()),
    "crlf": lambda: as_csv(end="\r\n"),
    "cr": lambda: as_csv(end="\r"),
    "mixed line ends": lambda: as_csv().replace("\n", "\r\n", 30),
    "no last line end": lambda: as_csv().rstrip(),
    "byte-order mark": lambda: as_csv().encode("utf-8-sig"),
    "utf-16": lambda: as_csv(separator="\t").encode("utf-16"),
    "utf-16 big-endian": lambda: codecs.BOM_UTF16_BE + as_csv().encode("utf-16-be"),
    "windows-1252": lambda: as_csv().encode("cp1252"),
    "all quoted": lambda: as_csv(quoting=csv.QUOTE_ALL),
    "no header": lambda: as_csv(header=None),
    "title": lambda: "Homes sold, 2020 to 2022\n\n" + as_csv(),
    "title in a cell": lambda: "Homes,,,,,,\n,,,,,,\n" + as_csv(),
    "title and no header": lambda: "Homes sold\n" + as_csv(header=None),
    "export details": lambda: "Exported,2023-01-05\nRows,60\n\n" + as_csv(),
    "comments": lambda: "# homes, by town\n# version 2\n" + as_csv(),
    "sep line": lambda: "sep=;\n" + as_csv(separator=";"),
    "group names": lambda: "where,size,money,size,when,,money\n" + as_csv(),
    "units": lambda: as_csv([UNITS, *clean_rows()]),
    "units in brackets": lambda: as_csv([[f"[u{at}]" for at in range(7)], *clean_rows()]),
    "empty line": lambda: as_csv(inserted([])),
    "line of spaces": lambda: as_csv(inserted(["   "])),
    "empty rows": lambda: as_csv([[""] * 7, *inserted([""] * 7), [""] * 7]),
    "empty columns": lambda: as_csv(
        [["", *row[:3], "", *row[3:]] for row in clean_rows()], ["", *HEADER[:3], "x", *HEADER[3:]]
    ),
    "trailing separator": lambda: as_csv(end=",\n"),
    "trailing separator below the header": lambda: as_csv([[*row, ""] for row in clean_rows()]),
    "trailing separator and no header": lambda: as_csv(header=None, end=",\n"),
    "total": lambda: as_csv([*clean_rows(), totals()]),
    "total with no label": lambda: as_csv([*clean_rows(), totals("")]),
    "total in another language": lambda: as_csv([*clean_rows(), [], totals("Yhteensä")]),
    "average": lambda: as_csv([*clean_rows(), totals(), ["Average", "1", "2", "3", "", "", "4"]]),
    "subtotal": lambda: as_csv(inserted(totals("Ayr Total"))),
    "source line": lambda: as_csv() + "\nSource: land registry\n",
    "footnotes": lambda: as_csv() + "\nNotes\n1) provisional, see the web\nSource,ONS\n",
    "total at the top": lambda: as_csv(
        inserted([*totals()[:4], "2021-01-01", "no", totals()[6]], 0)
    ),
    "average in a full row": lambda: as_csv([*clean_rows(), averages("Mittelwert")]),
    "many comments": lambda: '# a "note\n' * 301 + "\n" + as_csv(),
    "comment among the rows": lambda: as_csv(inserted(["# second visit"])),
    "commented header": lambda: "# " + aligned().lstrip(),
    "loose quote in the title": lambda: '"Homes" sold, "all"\n' + as_csv(),
    "line break in a name": lambda: as_csv(header=["town", "area\n(m²)", *HEADER[2:]]),
    "two rows of units": lambda: as_csv(
        [UNITS, ["", "mean", "sum", "count", "", "", "max"], *clean_rows()]
    ),
    "logger's first line": lambda: "TOA5,site,a,b,c,d,e,f,g\n" + as_csv(),
    "ruled table": boxed,
    "rule under the names": lambda: as_csv([["-"] * 7, *clean_rows()]),
    "end-of-file mark": lambda: as_csv() + "\x1a",
    "index from pandas": lambda: as_csv(
        [[at * 7 % 60, *row] for at, row in enumerate(clean_rows())], ["", *HEADER]
    ),
    "accounting": lambda: as_csv(all_numbers(accounting)),
    "currency codes": lambda: as_csv(all_numbers(lambda c: "SEK " + c)),
    "whole amounts with a dash": lambda: as_csv(changed(price=lambda c: c + ",-"), separator=";"),
    "thousands as k": lambda: as_csv(changed(price=sometimes(lambda c: f"{int(c) / 1000}k"))),
    "numbers kept as text": lambda: as_csv(all_numbers(lambda c: f'="{c}"')),
    "unit of two words": lambda: as_csv(changed(area=lambda c: c + " sq ft")),
    "postcodes": lambda: as_csv(
        changed(town=dict(zip(TOWNS, ["02134", "94110", "60601"], strict=True)).get)
    ),
    "joined files": lambda: as_csv(inserted(HEADER)),
    "row labels from R": lambda: as_csv([[f"r{at}", *row] for at, row in enumerate(clean_rows())]),
    "spaces round cells": lambda: as_csv([[f" {c} " for c in row] for row in clean_rows()]),
    "names in capitals": lambda: as_csv(header=[f" {name.upper()} " for name in HEADER]),
    "duplicate names": lambda: as_csv(header=["town", "size", "size", "size", *HEADER[4:]]),
    "labels in another case": lambda: as_csv(
        changed(town=sometimes(str.upper), garden=sometimes(lambda cell: cell.title() + " "))
    ),
    "loose accents": lambda: as_csv(changed(town=sometimes(lambda c: c.replace("á", "a\u0301")))),
    "other scripts": lambda: as_csv(
        changed(town=dict(zip(TOWNS, ["Ыб", "東京", "Ый"], strict=True)).get),
        ["город", "面積", *HEADER[2:]],
    ),
    "whole numbers with a point": lambda: as_csv(changed(rooms=sometimes(lambda c: c + ".0"))),
    "decimal commas": lambda: as_csv(all_numbers(comma), separator=";"),
    "decimal commas and tabs": lambda: as_csv(all_numbers(comma), separator="\t"),
    "decimal commas in quotes": lambda: as_csv(all_numbers(comma)),
    "decimal commas and no header": lambda: as_csv(all_numbers(comma), None, ";"),
    "thousands": lambda: as_csv(all_numbers(grouped)),
    "thousands with points": lambda: as_csv(
        all_numbers(lambda c: grouped(c, ".", ",")), separator=";"
    ),
    "thousands with spaces": lambda: as_csv(all_numbers(lambda c: grouped(c, "\u202f", ","))),
    "thousands with apostrophes": lambda: as_csv(all_numbers(lambda c: grouped(c, "'"))),
    "dollars": lambda: as_csv(all_numbers(lambda c: "$" + grouped(c))),
    "euros": lambda: as_csv(all_numbers(lambda c: grouped(c, ".", ",") + " €"), separator=";"),
    "percent": lambda: as_csv(changed(area=lambda c: c + "%")),
    "units in cells": lambda: as_csv(changed(area=lambda c: c + " m2")),
    "exponents": lambda: as_csv(all_numbers(lambda c: f"{float(c):.8E}")),
    "identifiers": lambda: as_csv(
        [[f"H-{at}", f"Flat no. {at}, with a view", *row] for at, row in enumerate(clean_rows())],
        ["id", "remark", *HEADER],
    ),
    "constant columns": lambda: as_csv(
        [["7.1", "x", "2020-01-01", *row] for row in clean_rows()], ["a", "b", "c", *HEADER]
    ),
    "row with no target": lambda: as_csv(
        inserted(["Rye", "1", "2", "3", "1999-01-01", "no", "NA"])
    ),
    **{
        f"dates as {spelling}": lambda spelling=spelling: dated(spelling)
        for spelling in DATE_SPELLINGS
    },
}


def save(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def prepared(source, column=-1, **options):
    """The encoder, the matrix and the target that a model of this table would be fitted to."""
    table = read_table(source, target=column, **options)
    target = Target.fit(table, column)
    rows = target.rows(table)
    encoder = Encoder.fit(table, rows, target=target)
    return encoder, encoder.transform(table, rows), target.encode(table, rows)
