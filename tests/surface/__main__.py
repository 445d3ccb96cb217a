from tests.surface import PARTS, listed_at

for part, describe in PARTS.items():
    listed_at(part).write_text("".join(f"{line}\n" for line in describe()))
