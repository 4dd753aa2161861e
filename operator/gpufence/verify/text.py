"""Text for people: what a pod controls made safe to show, sizes and counts."""


def printable(text: str) -> str:
    """Replace what a terminal would act on, and what cannot be encoded."""
    return "".join(character if character.isprintable() else "\ufffd" for character in text)


def size(count: int) -> str:
    return f"{count / 2**30:.1f} GiB" if count >= 2**30 else f"{count >> 20} MiB"


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'' if count == 1 else 's'}"
