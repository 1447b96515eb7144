"""The pages of the manual, and the calls of krait in them."""

import re

from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Neither is the heading of top's own output an example, nor a request for help.
EXAMPLE = re.compile(r"^    (?:\$ )?(?:sudo )?krait (?!top  last |--help)(.*?) *(?: # .*)?$", re.MULTILINE)


def examples():
    """Each as what follows `krait`."""
    return sorted({example for path in PAGES for example in EXAMPLE.findall(path.read_text())})
