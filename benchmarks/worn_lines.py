"""Renders seeded lines of Chinese and Latin text, worn as by a poor scan, and pages of them."""

import io
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

WORDS = """
harbour invoice total amount station river morning coffee number street garden window market report summer ticket
engine yellow bridge account balance payment customer delivery address quantity price order service weather north
kitchen library museum airport platform receipt monday friday october january paper silver quick jumps boxes
""".split()  # noqa: SIM905
COMMON_HANZI = [bytes([row, cell]).decode("gb2312") for row in range(0xB0, 0xD7) for cell in range(0xA1, 0xFF)]
"""Nearly all of the first level of GB 2312."""
FAMILIES = {
    "chinese": ["WenQuanYi Zen Hei", "WenQuanYi Micro Hei"],
    "latin": ["DejaVu Sans", "DejaVu Serif", "DejaVu Sans:bold"],
}


class Fonts(NamedTuple):
    chinese: Sequence[Path]
    latin: Sequence[Path]


class Line(NamedTuple):
    text: str
    picture: Image.Image


def installed_fonts(script: str) -> list[Path]:
    """By fontconfig, which gives the nearest that it has to each family."""
    language = ":lang=zh-cn" * (script == "chinese")
    ask = ["fc-match", "--format", "%{file}\n%{lang}"]
    found = [subprocess.check_output([*ask, family + language], text=True).split("\n") for family in FAMILIES[script]]
    if language and not all("zh-cn" in languages for _, languages in found):
        raise SystemExit("No Chinese font is installed. Debian has fonts-wqy-zenhei and fonts-wqy-microhei.")
    return [Path(file) for file, _ in found]


def lines(count: int, seed: int, fonts: Fonts) -> list[Line]:
    """Every other one is Chinese."""
    random, made = np.random.default_rng(seed), []
    for index in range(count):
        text, font = _text(random, fonts, index % 2 == 0, 32)
        left, top, right, bottom = font.getbbox(text)
        across, down = random.integers(4, 10, 2).tolist()
        ink = Image.new("L", (right - left + 2 * across, bottom - top + 2 * down))
        ImageDraw.Draw(ink).text((across - left, down - top), text, 255, font)
        ink = ink.rotate(random.uniform(-1.5, 1.5), Image.Resampling.BICUBIC)
        made.append(Line(text, _worn(ink, random, random.uniform(0.4, 0.8))))
    return made


def pages(count: int, seed: int, fonts: Fonts, size: tuple[int, int]) -> list[Image.Image]:
    random, made = np.random.default_rng(seed), []
    for _ in range(count):
        ink, top = Image.new("L", size), int(random.integers(8, 30))
        while top < size[1] - 50:
            text, font = _text(random, fonts, random.random() < 0.5, int(random.integers(16, 34)))
            left = random.uniform(5, max(size[0] - font.getlength(text), 6))
            ImageDraw.Draw(ink).text((left, top), text, 255, font)
            top += int(font.size * random.uniform(1.6, 2.6))
        ink = ink.rotate(random.uniform(-4, 4), Image.Resampling.BICUBIC)
        made.append(_worn(ink, random, random.uniform(0.6, 1)))
    return made


def _text(random: np.random.Generator, fonts: Fonts, chinese: bool, size: int) -> tuple[str, ImageFont.FreeTypeFont]:
    if chinese:
        text = "".join(COMMON_HANZI[index] for index in random.integers(len(COMMON_HANZI), size=random.integers(4, 9)))
    else:
        first, second = random.choice(WORDS, 2).tolist()
        text = f"{first.capitalize()} {second if random.random() < 0.5 else random.integers(10, 100_000)}"
    files = fonts.chinese if chinese else fonts.latin
    return text, ImageFont.truetype(files[random.integers(len(files))], size)


def _worn(ink: Image.Image, random: np.random.Generator, resolution: float) -> Image.Image:
    """Blurred, shrunk, tinted, unevenly lit, noisy, and saved as a JPEG. A fifth are light on dark."""
    small = ink.filter(ImageFilter.GaussianBlur(random.uniform(0.3, 1.2)))
    small = small.resize((round(ink.width * resolution), round(ink.height * resolution)), Image.Resampling.BILINEAR)
    paper, pen = random.uniform(170, 255, 3), random.uniform(0, 100, 3)
    if random.random() < 0.2:
        paper, pen = pen, paper
    light = np.linspace(*random.uniform(0.75, 1, 2), small.width)[:, None]
    pixels = (paper + (pen - paper) * np.asarray(small)[..., None] / 255) * light
    pixels += random.normal(0, random.uniform(2, 10), pixels.shape)
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=int(random.integers(30, 90)))
    return Image.open(file).resize(ink.size, Image.Resampling.BILINEAR)
