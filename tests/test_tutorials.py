"""The tutorials, with the output that they print. CI also sets TUTORIAL_BIN, to follow them from a built wheel."""

import pytest

from tests.support import TESTS, need_revm
from tests.tutorial import follow, shows

PAGES = sorted((TESTS.parent / "docs/tutorials").glob("*.md"))


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_tutorial_goes_as_printed(page, tmp_path):
    need_revm()
    _, typed = follow(page, tmp_path)
    assert typed == page.read_text().count("\n$ ") > 0


def test_a_page_that_prints_another_number_fails(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```console\n$ SUM=$((20 + 22))\n$ echo The sum is $SUM\nThe ... 4\n```\n")
    with pytest.raises(AssertionError, match="The sum is 42"):
        follow(page, tmp_path)
    assert shows("The sum\n  is 42.", ["The sum is ...", "42"]) and not shows("a b", ["b", "a"])
    assert not any(shows(output, ["12"]) for output in ("12.75", "12,000", "0.12", "-12"))
