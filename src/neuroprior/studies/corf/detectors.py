"""The detectors that are compared: push-pull CORF, plain CORF, a Gabor bank and Canny."""

import numpy as np
from scipy import ndimage, signal
from skimage.feature import canny

from neuroprior.corf.contours import corf_response, thin

METHODS = ("push-pull CORF", "CORF", "Gabor", "Canny")


def gabor_kernel(sigma: float, degrees: float = 0, wavelength: float | None = None) -> np.ndarray:
    """An odd Gabor field, twice as long as wide, that prefers bright on the left before it is turned.

    The wavelength is 2.5 σ unless given, a bandwidth of 1.5 octaves. The positive weights sum to 1.
    """
    t = np.arange(-int(6 * sigma), int(6 * sigma) + 1)
    angle = np.radians(degrees)
    across = t * np.cos(angle) - t[:, None] * np.sin(angle)
    along = t * np.sin(angle) + t[:, None] * np.cos(angle)
    kernel = -np.exp(-(across**2 + along**2 / 4) / (2 * sigma**2)) * np.sin(
        2 * np.pi * across / (wavelength or 2.5 * sigma)
    )
    return kernel / kernel[kernel > 0].sum()


def gabor_response(grey: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """The strongest of 12 rectified Gabor cells, and its direction. Opposite cells differ only in sign."""
    kernels = np.array([gabor_kernel(sigma, degrees) for degrees in range(0, 180, 30)], dtype=np.float32)
    padded = np.pad(grey.astype(np.float32), kernels.shape[1] // 2, mode="symmetric")
    responses = np.abs(signal.fftconvolve(padded[None], kernels, mode="valid", axes=(1, 2)))
    return responses.max(0), 30.0 * responses.argmax(0)


def canny_ridges(grey: np.ndarray, sigma: float) -> np.ndarray:
    """scikit-image's Canny before its hysteresis: the gradient's size on the pixels that its thinning keeps."""
    smooth = ndimage.gaussian_filter(grey, sigma, mode="reflect")
    size = np.hypot(ndimage.sobel(smooth, 0), ndimage.sobel(smooth, 1))
    return size * canny(grey, sigma, low_threshold=0, high_threshold=0, mode="reflect")


def response(
    method: str, grey: np.ndarray, sigma: float, k: float, beta: float
) -> tuple[np.ndarray, np.ndarray]:
    """The response and direction of any of `METHODS` but Canny."""
    if method == "Gabor":
        return gabor_response(grey, sigma)
    return corf_response(grey, sigma, k if method == "push-pull CORF" else 0.0, beta)


def ridges(method: str, grey: np.ndarray, sigma: float, k: float, beta: float) -> np.ndarray:
    """The thinned response of one of `METHODS`, ready for `contours.trace`."""
    return canny_ridges(grey, sigma) if method == "Canny" else thin(*response(method, grey, sigma, k, beta))
