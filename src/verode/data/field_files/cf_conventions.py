"""Unpack and mask a variable's stored values by the CF conventions."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

_RANGE_ATTRIBUTES = ("valid_range", "valid_min", "valid_max")
_DECODED_ATTRIBUTES = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned")
CF_ATTRIBUTES = _DECODED_ATTRIBUTES + _RANGE_ATTRIBUTES


class CfVariable:
    """Indexing gives physical values, with NaN in masked cells. `stored` holds the raw values."""

    def __init__(self, stored: Any, attrs: Mapping[str, Any], dims: tuple[str, ...] = ()) -> None:
        self._stored = stored
        self.attrs, self.dims, self.shape = dict(attrs), dims, tuple(stored.shape)
        self.dtype = self._decode_values(np.zeros(1, stored.dtype)).dtype

    def __getitem__(self, index: Any) -> np.ndarray:
        values = self._decode_values(np.asarray(self._stored[index]))
        separate_bounds = self.attrs.get("valid_min"), self.attrs.get("valid_max")
        lower_bound, upper_bound = self.attrs.get("valid_range", separate_bounds)
        if self.attrs.get("scale_factor", 1) < 0 and self._is_packed(
            lower_bound if upper_bound is None else upper_bound
        ):
            lower_bound, upper_bound = upper_bound, lower_bound
        for bound, is_outside in ((lower_bound, np.less), (upper_bound, np.greater)):
            if bound is not None and values.dtype.kind in "iuf":
                limit = (
                    self._decode_values(np.asarray(bound, self._stored.dtype))
                    if self._is_packed(bound)
                    else bound
                )
                values = np.where(is_outside(values, limit), np.nan, values)
        return values

    def _is_packed(self, bound: Any) -> bool:
        """CF states a range in packed values. Reanalyses state it in physical ones, which its type shows."""
        return not (np.dtype(self._stored.dtype).kind in "iu" and np.asarray(bound).dtype.kind == "f")

    def _decode_values(self, raw: np.ndarray) -> np.ndarray:
        attrs = {name: self.attrs[name] for name in _DECODED_ATTRIBUTES if name in self.attrs}
        if not attrs or raw.dtype.kind not in "iuf":
            return raw
        import xarray

        dataset = xarray.Dataset({"values": ([f"axis{axis}" for axis in range(raw.ndim)], raw, attrs)})
        with warnings.catch_warnings(action="ignore"):  # xarray warns of several fill values
            return xarray.decode_cf(dataset)["values"].to_numpy()
