from tests.surface import PARTS, pinned_at

for part, describe in PARTS.items():
    pinned_at(part).write_text("".join(f"{line}\n" for line in describe()))
