"""What a hand's outline on a plain background tells: its mask and a rough box."""

import math

import cv2
import numpy as np

from ...runtime.geometry import Box, Image


def hand_mask(bgr: Image) -> Image:
    """Skin against a white or a black background."""
    blue, green, red = cv2.GaussianBlur(bgr, (0, 0), bgr.shape[0] / 600).astype(np.int16).transpose(2, 0, 1)
    rim = np.concatenate([red[0], red[-1], red[:, 0], red[:, -1]])
    if np.median(rim) > 128:
        skin = (red - np.minimum(green, blue) > 22) | (green < 110)
    else:
        skin = (red > np.median(rim) + 14) & (red - green > 0.1 * red)
    contours, _ = cv2.findContours(skin.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    mask = np.zeros(skin.shape, np.uint8)
    cv2.drawContours(mask, sorted(contours, key=cv2.contourArea)[-1:], -1, 255, cv2.FILLED)
    return mask


def box_from_outline(mask: Image) -> Box:
    """A rough box for a hand with no landmarks: on its thickest part, turned towards its thin parts."""
    depth = cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    _, radius, _, centre = cv2.minMaxLoc(depth)
    points = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0][:, 0]
    # Fingers have far more outline than the wrist, so the outline's mean lies on their side.
    unclipped = points[((points > 0) & (points < np.array(mask.shape[::-1]) - 1)).all(1)]
    up_x, up_y = unclipped.mean(0) - centre
    return Box(centre[0], centre[1], 1.5 * radius, math.degrees(math.atan2(up_x, -up_y)))
