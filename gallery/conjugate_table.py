"""Writes docs/conjugate-priors.md from conjugate_priors.giry. Run it after changing the table."""

import re
from pathlib import Path
from typing import NamedTuple

TABLE = Path(__file__).with_name("conjugate_priors.giry")
PAGE = TABLE.parents[1] / "docs" / "conjugate-priors.md"

INTRODUCTION = """\
<!-- Written by gallery/conjugate_table.py. Edit gallery/conjugate_priors.giry instead. -->
# Conjugate priors

These {count} update rules are those of [conjugate_priors.giry](../gallery/conjugate_priors.giry). The tests prove each
for all parameters and observations. In a likelihood, `_` is the unknown, and other names are known constants.
Vectors and matrices have a fixed size.

A rule takes the known constants, then the prior's parameters, then the observation `y`. To use one, import the file:

```giry
import "gallery/conjugate_priors.giry"

check seven_of_ten: Beta(1, 1) | Binomial(10, _) << is(7) = |10, 1, 1, 7> ; beta_binomial ; Beta    #> proved
```

For a pair that is not here, [`giry derive`](proving.md#finding-an-update-rule) finds the rule.
"""


class Row(NamedTuple):
    section: str
    name: str
    prior: str
    likelihood: str
    arguments: str
    rule: str
    helpers: list[str]


def rows(text):
    """One for each paragraph that ends in a check."""
    section = ""
    for paragraph in text.split("\n\n"):
        section = paragraph[3:] if paragraph.startswith("## ") else section
        if check := re.search(r"^check (\w+): conjugate\((\w+(?:\(.*?\))?), (.*), \1\b", paragraph, re.M):
            helpers, head, rule = re.split(
                rf"^fun {check[1]}\((.*)\) -> .*? =\s+", paragraph[: check.start()], flags=re.M
            )
            arguments = ", ".join(re.findall(r"(\w+):", head))
            yield Row(section, check[1], check[2], check[3], arguments, rule.strip(), helpers.splitlines())


def page():
    table = list(rows(TABLE.read_text(encoding="utf-8")))
    lines = [INTRODUCTION.format(count=len(table))]
    for section in dict.fromkeys(row.section for row in table):
        own = [row for row in table if row.section == section]
        lines += [f"## {section}", "", "| Prior | Likelihood | Rule | New parameters |", "|---|---|---|---|"]
        for row in own:
            cells = row.prior, row.likelihood.replace("₀", ""), f"{row.name}({row.arguments})", row.rule
            lines.append("| " + " | ".join(f"`{cell}`" for cell in cells) + " |")
        helpers = [line for row in own for line in row.helpers]
        lines += ["", "```text", *helpers, "```", ""] if helpers else [""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
