import re
import unicodedata


def slugify(title: str, max_length: int | None = None) -> str:
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    words = re.findall(r"[a-z0-9]+", plain.lower().replace("'", ""))
    while max_length is not None and words and len("-".join(words)) > max_length:
        words.pop()
    return "-".join(words)
