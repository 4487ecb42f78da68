"""A simulated DECTRIS detector: the messages of Stream V2 and V1, made with cbor2, json and hdf5plugin."""

import json
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any

import cbor2
import numpy as np
from harness import encode

SERIES_DATE = datetime(2024, 3, 5, 17, 47, 49, 434000, timezone(timedelta(hours=1)))
CLOCK_HZ = 50_000_000
FRAME_TIME = 250e-6
COUNT_TIME = 240e-6
TYPE_TAGS = {"uint8": 64, "uint16": 69, "uint32": 70, "float32": 85, "int8": 72, "int16": 77, "int32": 78}


def cbor_array(image: np.ndarray, compression: str = "bslz4") -> cbor2.CBORTag:
    content: Any = encode(image, compression)
    if compression != "raw":
        content = cbor2.CBORTag(56500, [compression, 0 if compression == "lz4" else image.itemsize, content])
    return cbor2.CBORTag(40, [list(image.shape), cbor2.CBORTag(TYPE_TAGS[image.dtype.name], content)])


def lz4_block(image: np.ndarray) -> bytes:
    """The one block of an HDF5 LZ4 chunk, less the chunk's header and the block's length."""
    block = encode(image, "lz4", block=image.nbytes)[16:]
    assert len(block) < image.nbytes, "the block was stored, not compressed"
    return block


@dataclass
class Series:
    """One arming of the detector. Lengths are in metres, the beam in pixels, the wavelength in Å."""

    number: int
    shape: tuple[int, int]
    frames: int = 0
    pixel: float = 75e-6
    beam: tuple[float, float] = (20.25, 13.5)  # x, y
    distance: float = 0.02
    wavelength: float = 1.1
    saturation: int | None = None
    mask: np.ndarray | None = None
    flat: np.ndarray | None = None
    flat_applied: bool = True
    appendix: Any = None
    extra: dict[str, Any] = field(default_factory=dict)  # settings to add or replace

    def _settings(self, **own: Any) -> dict[str, Any]:
        beam = {"beam_center_x": self.beam[0], "beam_center_y": self.beam[1]}
        settings = beam | {"count_time": COUNT_TIME, "frame_time": FRAME_TIME} | own | self.extra
        return {key: value for key, value in settings.items() if value is not None}


class StreamV2(Series):
    protocol = "stream_v2"

    @property
    def name(self) -> str:
        return f"01HBV3JPF9T4ZDPADX6EM{self.number:05}"

    def _message(self, kind: str, entries: dict[str, Any]) -> list[bytes]:
        head = {"type": kind, "series_id": self.number, "series_unique_id": self.name}
        return [cbor2.dumps(cbor2.CBORTag(55799, head | entries))]

    def start(self) -> list[bytes]:
        settings = self._settings(
            arm_date=SERIES_DATE - timedelta(seconds=1),
            channels=["threshold_1"],
            number_of_images=self.frames,
            image_size_x=self.shape[1],
            image_size_y=self.shape[0],
            pixel_size_x=self.pixel,
            pixel_size_y=self.pixel,
            detector_translation=[self.beam[0] * self.pixel, self.beam[1] * self.pixel, -self.distance],
            incident_wavelength=self.wavelength,
            saturation_value=self.saturation,
            pixel_mask=None if self.mask is None else {"threshold_1": cbor_array(self.mask)},
            flatfield=None if self.flat is None else {"threshold_1": cbor_array(self.flat, "raw")},
            flatfield_enabled=self.flat_applied,
            user_data=self.appendix,
        )
        return self._message("start", settings)

    def image(self, index: int, image: np.ndarray | dict[str, np.ndarray], compression: str = "bslz4"):
        channels = image if isinstance(image, dict) else {"threshold_1": image}
        start, exposure = round(index * FRAME_TIME * CLOCK_HZ), round(COUNT_TIME * CLOCK_HZ)
        entries = {
            "image_id": index,
            "series_date": SERIES_DATE,
            "real_time": [exposure, CLOCK_HZ],
            "start_time": [start, CLOCK_HZ],
            "stop_time": [start + exposure, CLOCK_HZ],
            "data": {name: cbor_array(pixels, compression) for name, pixels in channels.items()},
        }
        return self._message("image", entries)

    def end(self) -> list[bytes]:
        return self._message("end", {})


def _json(**entries: Any) -> bytes:
    return json.dumps(entries, sort_keys=True).encode()


def _described(htype: str, array: np.ndarray, **more: Any) -> bytes:
    return _json(htype=htype, shape=array.shape[::-1], type=array.dtype.name, **more)


class StreamV1(Series):
    protocol = "stream_v1"
    tick = 1e-9

    @property
    def name(self) -> str:
        return str(self.number)

    def start(self) -> list[bytes]:
        settings = self._settings(
            nimages=self.frames,
            ntrigger=1,
            x_pixels_in_detector=self.shape[1],
            y_pixels_in_detector=self.shape[0],
            x_pixel_size=self.pixel,
            y_pixel_size=self.pixel,
            detector_distance=self.distance,
            wavelength=self.wavelength,
            countrate_correction_count_cutoff=self.saturation,
            flatfield_correction_applied=int(self.flat_applied),
        )
        detail = "basic" if self.mask is None and self.flat is None else "all"
        parts = [_json(htype="dheader-1.0", series=self.number, header_detail=detail), _json(**settings)]
        arrays = {
            "dflatfield-1.0": np.ones(self.shape, np.float32) if self.flat is None else self.flat,
            "dpixelmask-1.0": np.zeros(self.shape, np.uint32) if self.mask is None else self.mask,
            "dcountrate_table-1.0": np.zeros((4, 2), np.float32),
        }
        for htype, array in arrays.items() if detail == "all" else ():
            parts += [_described(htype, array), array.tobytes()]
        return parts if self.appendix is None else [*parts, self.appendix.encode()]

    def image(self, index: int, image: np.ndarray, compression: str = "bslz4") -> list[bytes]:
        data = lz4_block(image) if compression == "lz4" else encode(image, compression)
        encoding = {"raw": "<", "lz4": "lz4<", "bslz4": f"bs{8 * image.itemsize}-lz4<"}[compression]
        start, exposure = 143051295370 + round(index * FRAME_TIME / self.tick), round(COUNT_TIME / self.tick)
        return [
            _json(htype="dimage-1.0", series=self.number, frame=index, hash=""),
            _described("dimage_d-1.0", image, encoding=encoding, size=len(data)),
            data,
            _json(htype="dconfig-1.0", start_time=start, stop_time=start + exposure, real_time=exposure),
        ]

    def end(self) -> list[bytes]:
        return [_json(htype="dseries_end-1.0", series=self.number)]
