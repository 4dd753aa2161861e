"""Make text that a pod controls safe to show."""


def printable(text: str) -> str:
    """Replace what a terminal would act on, and what cannot be encoded."""
    return "".join(character if character.isprintable() else "\ufffd" for character in text)
