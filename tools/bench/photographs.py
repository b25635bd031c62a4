"""Seeded crops of the photographs that scikit-image and scikit-learn bundle.

From scikit-image: astronaut (NASA, public domain), chelsea (Stefan van der Walt,
CC0), coffee (Rachel Michetti, CC0), rocket (SpaceX, public domain), camera (Lav
Varshney, CC0) and stereo_motorcycle (Scharstein et al., Middlebury 2014). From
scikit-learn: china and flower (Flickr's danielbuechele and vultilion, CC BY 2.0).
"""

import itertools
import random

import numpy as np
import numpy.typing as npt

Image = npt.NDArray[np.uint8]


def load_photographs() -> list[Image]:
    # These are slow to import, and a cached run needs neither.
    import skimage.color
    import skimage.data
    import sklearn.datasets

    names = ["astronaut", "chelsea", "coffee", "rocket"]
    return [
        *(getattr(skimage.data, name)() for name in names),
        skimage.color.gray2rgb(skimage.data.camera()),
        skimage.data.stereo_motorcycle()[0],
        *sklearn.datasets.load_sample_images().images,
    ]


def draw_crops(count: int, seed: int) -> list[Image]:
    """Each is a square of at least 40% of the shorter side, and half are mirrored."""
    generator = random.Random(seed)
    crops = []
    for image in itertools.islice(itertools.cycle(load_photographs()), count):
        side = int(min(image.shape[:2]) * generator.uniform(0.4, 1))
        top, left = (generator.randint(0, size - side) for size in image.shape[:2])
        crop = image[top : top + side, left : left + side]
        crops.append(crop[:, :: generator.choice([1, -1])].copy())
    return crops


def make_flat_images() -> list[Image]:
    """Black, grey and white, whose patches differ only by their positions."""
    return [np.full((256, 256, 3), level, np.uint8) for level in (0, 128, 255)]
