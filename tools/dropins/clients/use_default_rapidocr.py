"""RapidOCR with no settings, which runs the PP-OCRv6 models in its wheel on `onnxruntime`."""

from replies import PAGE, answer

# isort: split
from rapidocr import RapidOCR

ocr = RapidOCR()


def read():
    result = ocr(PAGE)
    return [(text, box.ravel()) for text, box in zip(result.txts, result.boxes, strict=True)]


answer(read)
