"""Text from a model, made safe for a terminal."""


def printable(text: str) -> str:
    """Control characters, which a terminal would obey, are spelled out."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
