from fractions import Fraction

import pytest

from giry import GiryError
from giry.formats.data import read_column


def column(folder, text, heading="y"):
    (file := folder / "data.csv").write_bytes(text.encode())
    return [getattr(cell, "value", None) or getattr(cell, "text", 0) for cell in read_column(file, heading).listed()]


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1,0.1\n2,-1234.5\n",
        "\ufeffx,y\r\n1,0.1\r\n2,-1234.5",
        "x;y\n1;0,1\n2;-1.234,5\n",
        "sep=;\nx;y\n1;0,1\n2;-1 234,5\n",
        "x\ty\n1\t1e-1\n2\t−1234.5\n",
        'Results, by year\n,\nx, y\n1, 10%\n,\n\n2,"-1,234.5"\n',
        "y\n0,1\n-1234,5\n",
        "X,Y\n1,0.1\n2,-1234.5\n",
    ],
)
def test_numbers_as_spreadsheets_save_them(tmp_path, text):
    assert column(tmp_path, text) == [Fraction(1, 10), Fraction(-2469, 2)]


def test_labels_and_positions(tmp_path):
    assert column(tmp_path, "x,y\n1,heads\n2,tails\n") == ["heads", "tails"]
    assert column(tmp_path, "x,Cafe\u0301\n1,the\u0301\n", "café") == ["thé"]
    assert column(tmp_path, "x,y\n1,5\n2,6\n", 1) == column(tmp_path, "5\n6\n", None) == [5, 6]


@pytest.mark.parametrize(
    ("text", "words", "place"),
    [
        ("x,y\n1,2\n\n3,oops\n4,5\n", "Row 4, column `y`: `oops` is not a number", (4, 3)),
        ("x,y\n1,2\n3,\n", "Row 3, column `y`: the value is missing", (3, 3)),
        ('x,y\n1,"1,234"\n', "could be 1234 or 1.234", (2, 3)),
        ("x,y\n1,2\n3,4,5\n6,7\n", "Row 3 has 3 cells", (3, 5)),
        ("x,y\n1,2\nTotal,2\n", "is a total", (3, 1)),
        ("x,y\n\n", "no row below", (1, 3)),
    ],
)
def test_bad_cells_are_located(tmp_path, text, words, place):
    with pytest.raises(GiryError, match=words) as caught:
        column(tmp_path, text)
    assert (caught.value.span.line, caught.value.span.column) == place
