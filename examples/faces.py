"""Find faces with a Caffe SSD, such as OpenCV's res10_300x300_ssd or libfacedetection's, and draw their boxes."""

import argparse

import numpy as np
from PIL import Image, ImageDraw, ImageOps

import oarlock

MEAN = [104, 117, 123]


def find_faces(model, photo, threshold):
    """Each face's score, and its corners in the photo."""
    *_, height, width = model.inputs[0].shape
    bgr = np.asarray(photo.resize((width, height)), np.float32)[..., ::-1]
    (detections,) = model.run((bgr - MEAN).transpose(2, 0, 1)[None])
    for _image, _label, score, *corners in detections[0, 0]:
        if score >= threshold:
            yield score, np.multiply(corners, photo.size * 2).round().astype(int).tolist()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a prototxt with its caffemodel beside it, or their folder")
    parser.add_argument("photo")
    parser.add_argument("-o", "--output", default="faces.png")
    parser.add_argument("--threshold", type=float, default=0.7)
    arguments = parser.parse_args()

    with Image.open(arguments.photo) as image:
        photo = ImageOps.exif_transpose(image).convert("RGB")
    faces = list(find_faces(oarlock.load(arguments.model), photo, arguments.threshold))
    print(f"Faces: {len(faces)}")
    for score, corners in faces:
        print(f"{score:.2f} at {corners}")
        ImageDraw.Draw(photo).rectangle(corners, outline="lime", width=max(2, photo.width // 300))
    photo.save(arguments.output)


if __name__ == "__main__":
    main()
