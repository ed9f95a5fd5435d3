"""A kiosk that asks `palm-edge serve` who is at its camera. It needs only OpenCV, and holds no gallery.

python examples/kiosk.py URL TOKEN_FILE CAMERA
"""

import json
import sys
import time
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import cv2

url, token_file, source = sys.argv[1:]
headers = {"Authorization": f"Bearer {Path(token_file).read_text().strip()}", "Content-Type": "image/jpeg"}
camera = cv2.VideoCapture(int(source) if source.isdecimal() else source)
next_at = 0.0

while (frame := camera.read()[1]) is not None:
    if time.monotonic() < next_at:  # Frames are read all the while, so that the one sent is fresh.
        continue
    next_at = time.monotonic() + 1
    request = Request(
        f"{url.rstrip('/')}/api/photos/identify", cv2.imencode(".jpg", frame)[1].tobytes(), headers
    )
    try:
        with urlopen(request, timeout=30) as response:
            result = json.load(response)
    except HTTPError as refusal:
        print(json.load(refusal)["error"], file=sys.stderr)
    else:
        print(f"Welcome, {result['name']}" if result["admitted"] else result["advice"])
