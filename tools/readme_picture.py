"""Render the page that examples/ocr.py reads for the README's picture."""

import sys

from PIL import Image, ImageDraw, ImageFont

LINES = [
    ((32, 22), 34, "Harbour Boat Hire"),
    ((32, 86), 21, "Rowing boat, 3 hours"),
    ((32, 128), 21, "Two oars and oarlocks"),
    ((32, 176), 25, "Total 54.50"),
]

page = Image.new("RGB", (640, 230), "#faf7f0")
for place, size, text in LINES:
    ImageDraw.Draw(page).text(place, text, "#222", ImageFont.load_default(size))
stamp = Image.new("L", (230, 50))
ImageDraw.Draw(stamp).text((8, 5), "Paid, thank you", 255, ImageFont.load_default(30))
page.paste("#b3261e", (375, 110), stamp.rotate(12, Image.Resampling.BICUBIC, expand=True))
page.save(sys.argv[1])
