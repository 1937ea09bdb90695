import pytest

from trustlayer import TrustLayerError
from trustlayer.rules import make_rule

RULE = "from trustlayer.rules import Beta\nclass Flat(Beta):\n    def score(self, *_): return 0.{}"


def test_a_file_edited_within_the_second_is_imported_anew(tmp_path):
    scores = []
    for digit in (1, 2):
        (tmp_path / "rule.py").write_text(RULE.format(digit))
        scores.append(make_rule(f"{tmp_path}/rule.py:Flat", set()).score(0, 0, None))
    assert scores == [0.1, 0.2]


def test_a_file_named_alone_is_told_its_class(tmp_path):
    (tmp_path / "rule.py").write_text(RULE.format(1))
    with pytest.raises(TrustLayerError, match=r"rule\.py:Flat\."):
        make_rule(f"{tmp_path}/rule.py", set())
