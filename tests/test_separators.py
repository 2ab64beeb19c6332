"""Headerless edge lists whose separator is in doubt."""

import pytest

import jaxnet as jn


def read(tmp_path, text):
    path = tmp_path / "ties.txt"
    path.write_text(text, encoding="utf-8")
    return jn.read(path, directed=True)


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("a|x,b\nb,c\n", ["a|x", "b"]),
        ('a,"b|x"\na,"c|y"\n', ["a", "b|x"]),
        ("source,target\na,b|x\na,c|x\n", ["a", "b|x"]),
        ("a | b\nb | c\n", ["a", "b"]),
        ("Li, Jo|Wu, Al\nWu, Al|Ng, Bo\n", ["Li, Jo", "Wu, Al"]),
        ("New\u00a0York,Rome\nRome,Oslo\n", ["New\u00a0York", "Rome"]),
        ('"New\u00a0York" Rome\nRome Oslo\n', ["New\u00a0York", "Rome"]),
    ],
)
def test_clear_cases_are_read(tmp_path, text, first):
    ties = read(tmp_path, text).edges.to_numpy().tolist()
    assert len(ties) == 2
    assert first in ties


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b|x\na,c|x\n", "line 1.*bars or by commas.*header"),
        ("b a|x 3\nc a|x 0.5\n", "line 1.*bars or by spaces.*header"),
        ("a|x b\na|x c\n", "line 1.*bars or by spaces.*header"),
        ("1\u00a02\n2\u00a03\n", "line 1.*no-break space.*Replace"),
        ("1\u00a02 5\n2\u00a03 5\n", "line 1.*no-break space"),
        ("1 2\n2\u202f3 4\n", "line 2.*no-break space"),
    ],
)
def test_doubtful_cases_are_refused(tmp_path, text, message):
    with pytest.raises(jn.InputError, match=f"ties.txt, {message}"):
        read(tmp_path, text)
