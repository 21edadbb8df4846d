import re
import runpy
from pathlib import Path


def test_the_quickstart_prints_a_tree_good_scores_and_top_features(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "quickstart.py"))
    printed = capsys.readouterr().out
    assert printed.count("class: ") == 4
    scores = [float(score) for score in re.findall(r"accuracy +([\d.]+\d)", printed)]
    assert len(scores) == 3
    assert min(scores) > 0.88
    assert "worst" in printed.partition("top features")[2]
