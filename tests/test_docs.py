import re
from pathlib import Path

import pytest

import bibletensor

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", [ROOT / "README.md", *ROOT.glob("docs/**/*.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readmes_sentence_is_tagged_rightly(sample_run):
    sentence = re.search(r'echo "(.*?)"', (ROOT / "README.md").read_text())[1]
    (tagged,) = bibletensor.load(sample_run / "models/nld.safetensors").tag(sentence)
    assert [tag for _, tag in tagged] == ["PROPN", "VERB", "DET", "NOUN", "PUNCT"]
