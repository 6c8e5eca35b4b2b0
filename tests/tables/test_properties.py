"""Seeded random tables: the right result, or our own error."""

import csv
import gzip
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tables.table_forms import TEXT_FORMS, as_csv, grouped, prepared, save

from downslope.errors import InputError
from downslope.tables import Target, read_table

WORDS = ["oak", "São Paulo", 'a "b"', "x, y", "p;q", "東京", "two\nlines", "it's", "a|b"]
NOISE = [*',;\t"\n\r\0 .-%$é', "NA", "inf", "1e999", "Total", "01/02/03", "\n\n", "sep=", "1e-320"]


def random_file(rng):
    """A file in a random style, with the numbers and labels that it was made from."""
    rows, width = rng.randint(6, 40), rng.randint(1, 5)
    cells = [
        [f"{rng.gauss(0, 10 ** rng.randint(0, 6)):.2f}" for _ in range(width)] for _ in range(rows)
    ]
    labels = (rng.sample(WORDS, 3) * rows)[:rows]
    thousands, mark = rng.choice([("", "."), (",", "."), ("", ","), (".", ","), (" ", ",")])
    sign, gap = rng.choice(["{}", "{}", "{} €", "{}%", " {} "]), rng.choice(["", "NA", "?"])
    body = [[sign.format(grouped(cell, thousands, mark)) for cell in row] for row in cells]
    numbers, lost = np.array(cells, float), (rng.randrange(rows), rng.randrange(width))
    numbers[lost], body[lost[0]][lost[1]] = np.nan, gap
    end = rng.choice(["\n", "\r\n"])
    text = rng.choice(["", "", f"My table{end}", f"Made on Monday{end}{end}"]) + as_csv(
        [[*row, label] for row, label in zip(body, labels, strict=True)],
        rng.choice([None, [f"x{at}" for at in range(width)] + ["kind"]]),
        rng.choice(",;\t|"),
        end,
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    content = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
    return rng.choice([bytes, gzip.compress])(content), numbers, labels


def check_round_trips(seeds, folder):
    for seed in seeds:
        content, numbers, labels = random_file(random.Random(seed))
        table = read_table(save(folder, content))
        found = np.transpose([table.numbers(at) for at in range(table.width - 1)])
        assert_array_equal(found, numbers, f"seed {seed}")
        target = Target.fit(table, -1)
        assert target.decode(target.encode(table)).tolist() == [" ".join(s.split()) for s in labels]


def damage(content, rng):
    content = content.encode() if isinstance(content, str) else content
    content = content[: rng.choice([30, 120, 400, None])]
    for _ in range(rng.randint(1, 6)):
        at = rng.randrange(len(content) + 1)
        piece = rng.choice(NOISE).encode() if rng.random() < 0.9 else rng.randbytes(2)
        content = content[:at] + piece + content[at + rng.choice([0, 0, 1, 9]) :]
    return content


def count_survivors(seeds, folder, contents):
    survivors = 0
    for seed in seeds:
        rng = random.Random(seed)
        path = save(folder, damage(rng.choice(contents), rng))
        try:
            encoder, X, y = prepared(path, rng.choice([0, -1]))
            assert np.isfinite(X).all() and np.isfinite(y).all() and len(X) == len(y), seed
            assert np.isfinite(encoder.transform(read_table(path, like=encoder))).all(), seed
            survivors += 1
        except InputError as error:
            assert len(str(error)) < 1500 and "\n" not in str(error), seed
    return survivors


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_labels_survive_any_encoding(encoding, tmp_path):
    words = ["é", "Málaga", "€", "°C", "µg/m³", "£", "Größe", "%", "a b"]
    words += ["東京", "✅", "Ыб", "😀"] * (encoding != "cp1252")
    for seed in range(60):
        rng = random.Random(seed)
        labels = rng.sample(words, 2) * rng.choice([1, 2, 40])
        text = as_csv(list(enumerate(labels)), ["n", "kind"])
        table = read_table(save(tmp_path, text.encode(encoding)))
        assert Target.fit(table, "kind").classes == sorted(labels[:2]), seed


def test_no_row_of_a_clean_table_is_taken_for_a_header_or_a_total(tmp_path):
    for seed in range(300):
        rng = np.random.default_rng(seed)
        shape = rng.integers(8, 40), rng.integers(2, 6)
        cells = rng.integers(0, rng.choice([2, 5, 100]), shape) * rng.choice([1, 0.5, 1000])
        cells = np.sort(cells, axis=0) if seed % 3 == 0 else cells
        header = [f"x{at}" for at in range(shape[1])] if seed % 2 else None
        table = read_table(save(tmp_path, as_csv(cells.tolist(), header)))
        assert (table.rows, table.header) == (len(cells), header), seed


def test_random_styles_are_read_exactly(tmp_path):
    check_round_trips(range(300), tmp_path)


def test_random_styles_are_read_exactly_as_large_files(tmp_path, large):
    check_round_trips(range(300, 380), tmp_path)


@pytest.mark.parametrize(("size", "count"), [("small", 600), ("large", 60)])
def test_damaged_text_gives_finite_numbers_or_our_error(size, count, tmp_path, request):
    if size == "large":
        request.getfixturevalue("large")
    contents = [form() for form in TEXT_FORMS.values()]
    assert count / 20 < count_survivors(range(count), tmp_path, contents) < count


@pytest.mark.parametrize("writer", ["to_parquet", "to_excel"])
def test_damaged_binary_files_give_our_error(writer, tmp_path):
    frame = pytest.importorskip("pandas").DataFrame({"a": [1.5, 2, 3], "b": [*"xyx"]})
    getattr(frame, writer)(tmp_path / "t.xlsx", index=False)
    assert count_survivors(range(25), tmp_path, [(tmp_path / "t.xlsx").read_bytes()]) < 25
