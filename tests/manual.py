import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def examples_in(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
