"""HSD to a latitude-longitude grid with satpy, by the pixel that holds each node."""

import warnings

import numpy as np
from satpy import Scene


def load(files, band):
    name = f"B{band:02}"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        scene = Scene([str(file) for file in files], reader="ahi_hsd")
        scene.load([name], pad_data=False)
    return scene[name]


def pixels(image, latitudes, longitudes):
    """Rows and columns, masked outside the image."""
    columns, rows = image.attrs["area"].get_array_indices_from_lonlat(*np.meshgrid(longitudes, latitudes))
    return rows, columns


def sample(image, rows, columns):
    """Decodes only the window that holds the pixels."""
    outside = np.ma.getmaskarray(rows) | np.ma.getmaskarray(columns)
    top, left = rows.min(), columns.min()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        window = image[top : rows.max() + 1, left : columns.max() + 1].values
    return np.where(outside, np.nan, window[rows.filled(top) - top, columns.filled(left) - left])
