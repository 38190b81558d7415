import pytest

from edgel import EdgelError
from edgel.io.tables import read_columns

COLUMNS = {"x": ("x",), "y": ("y",)}


@pytest.mark.parametrize(
    "text",
    [
        "10.5 -20\n1300.25 7\n3 4",
        "10,5 -20\n1300,25 7\n3 4",
        "(10.5, -20)\n(1300.25,7)\n(3,4)  # the last",
        "sep=;\nOutline of part 7;\nx;y\n10,5;(20)\n1.300,25;7\n3;4",
        'y [mm],note,x [mm]\nmm,,mm\n-20,"a, b",10.5\n7,,"1,300.25"\n4,9,3\n-9,Total,1313.75',
        "Part 12 rev 3\nA 10.5 -20\nB 1300.25 7\nC 3 4",
        "1\t10.5\t\N{MINUS SIGN}20\t0\n2\t1300.25\t7\t0\n3\t3\t4\t0",
        "x,y\n10.5,-20\n,\nx,y\n1300.25,7\n3,4",
        "# y,x\n-20,10.5\n7,1300.25\n4,3",
        "# columns: y x\n-20,10.5\n7,1300.25\n4,3",
        "Point #;y;x\n1;-20;10,5\n2;7;1300,25\n3;4;3",
    ],
)
def test_a_table_as_people_save_it(text):
    assert read_columns(text, COLUMNS).tolist() == [[10.5, -20], [1300.25, 7], [3, 4]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#N/A,2\n3,4\n5,6", "line 1 should be"),
        ("x,y\n1,2\n3,\n5,6", "line 3 should be"),
        ("1,2\n3,4,5\n6,7", "line 2 should be"),
        ("7,2,9\n3,4,5", "3 columns"),
        ('1.5,"1,400"\n3,4', "1400 or 1.400"),
        ("1,5;1.400\n3;4", "1400 or 1.400"),
        ("x (in),y (in)\n1,2", "unit"),
        ("x_metres,y_metres\n1,2", "unit"),
        ("down,x\n1,2\n3,4", "line 1 leaves the columns' order in doubt"),
    ],
)
def test_an_ambiguous_table_names_its_cause(text, cause):
    with pytest.raises(EdgelError, match=cause):
        read_columns(text, COLUMNS)
