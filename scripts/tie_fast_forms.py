"""Renews the checksums of encodings/asp/ruled_out.lp, and names each entry that it renewed.

Run it after an edit to rules/, once you have made sure that those entries still hold.
"""

import re

from declsched.checking import fast_forms
from declsched.support import resources


def renewed(entry):
    name, checksum = entry[1], fast_forms.checksum(entry[1])
    if checksum != entry[2]:
        print(name)
    return f'{name}, "{checksum}"'


if __name__ == "__main__":
    path = resources.ROOT / fast_forms.PATH
    path.write_text(re.sub(r'(\w+), "(\w*)"', renewed, path.read_text(encoding="utf-8")), encoding="utf-8")
