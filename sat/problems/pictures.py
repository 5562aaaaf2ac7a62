"""The pictures that a cell holds or names."""

import re
from base64 import b64decode
from io import BytesIO
from pathlib import Path

from sat.core.messages import Image
from sat.problems.cells import ENCODED_PICTURE, BadRow, is_blank, unpacked

MAX_PICTURE_BYTES = 20_000_000

# Where Hugging Face's image columns, and the parts of each provider's messages, keep a picture.
_HOLDERS = ("bytes", "image_url", "image", "source", "url", "data", "src", "path")
_WITHOUT = "To ask the problems without pictures, set columns = { image = [] }."


class BadPicture(BadRow):
    """A picture is missing, broken or too large."""


def read_pictures(cell: object, folder: Path | None) -> list[Image]:
    """Paths start at `folder`. It is None where the cell's author may not name local files."""
    cell = unpacked(cell)
    if isinstance(cell, list):
        return [picture for item in cell for picture in read_pictures(item, folder)]
    if isinstance(cell, dict) and not cell.keys().isdisjoint(_HOLDERS):
        return read_pictures(next(filter(None, map(cell.get, _HOLDERS)), None), folder)
    if is_absent(cell):
        return []
    if isinstance(cell, bytes):
        return [checked_picture(cell, "the picture")]
    if encoded := ENCODED_PICTURE.match(text := str(cell).strip()):
        try:
            data = b64decode(text[encoded.end() :])
        except ValueError:
            raise BadPicture("the picture is not valid base64. Encode it again.") from None
        return [checked_picture(data, "the picture")]
    return [checked_picture(_read_file(text, folder), f"the picture {text!r}")]


def is_absent(cell: object) -> bool:
    """Whether a column for pictures, sound or video says that this row has none."""
    return is_blank(cell) or cell in (False, "0", "no", "No", "false", "False", "FALSE")


def _read_file(name: str, folder: Path | None) -> bytes:
    if re.match(r"\w+://", name):
        raise BadPicture(
            f"the picture {name[:80]!r} is a web address, which a replay could not rely on. "
            "Download it, and give its path."
        )
    if folder is None:
        raise BadPicture(
            f"the picture {name[:80]!r} is a separate file. Download the dataset with its "
            f"pictures, and give its `path`. {_WITHOUT}"
        )
    try:
        with (folder / name.replace("\\", "/")).open("rb") as file:
            return file.read(MAX_PICTURE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise BadPicture(
            f"cannot read the picture {name[:80]!r}: {getattr(error, 'strerror', error)}. "
            f"Correct its path, which starts at the problem file's folder. {_WITHOUT}"
        ) from None


def checked_picture(data: bytes, name: str) -> Image:
    import PIL.Image  # It is slow to import, and most benchmarks have no pictures.

    if len(data) > MAX_PICTURE_BYTES:
        raise BadPicture(f"{name} is larger than the limit of 20 MB. Make it smaller.")
    try:
        with PIL.Image.open(BytesIO(data), formats=["PNG", "JPEG", "WEBP", "GIF"]) as picture:
            picture.load()  # Only decoding shows that a file is cut short.
    except PIL.Image.DecompressionBombError:
        raise BadPicture(f"{name} has too many pixels to decode. Make it smaller.") from None
    except (OSError, ValueError, SyntaxError):
        raise BadPicture(
            f"{name} is broken, or is not PNG, JPEG, WebP or GIF. Replace it, or leave it out."
        ) from None
    return Image(data)
