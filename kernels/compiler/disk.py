"""Keeping one compiled function in one file. Whatever goes wrong with that, it is just compiled.

Numba's own files have no checksum, so a damaged one crashes, and writers can mix up their index.
"""

import contextlib
import hashlib
import pickle
import secrets
import sys
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np

from .internals import internal

_FunctionCache, _dumps = (
    internal("core.caching", "FunctionCache"),
    internal("core.serialize", "dumps"),
)
_VERSIONS = sys.version, numba.__version__, llvmlite.__version__, np.__version__
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def keep_on_disk(dispatcher: Any) -> None:
    """Give a cache to a dispatcher of one signature, whose name says all that it depends on."""
    # Numba raises RuntimeError if no folder is writable.
    with contextlib.suppress(RuntimeError, OSError, AttributeError, TypeError):
        dispatcher._cache = _Cache(dispatcher.py_func)


class _Cache:
    """What a dispatcher asks of its cache. Numba's lends its folder, and packs the code."""

    def __init__(self, function: Any) -> None:
        numbas = _FunctionCache(function)
        self.cache_path, self._packer = numbas.cache_path, numbas._impl
        self._name = function.__qualname__

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(Exception):
            context.refresh()
            stored = self._path(context.codegen()).read_bytes()
            checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if hashlib.sha256(code).digest() == checksum:
                return self._packer.rebuild(context, pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):
            if result.library.has_dynamic_globals or result.lifted:
                return  # It holds addresses in this process.
            path, code = self._path(result.codegen), _dumps(self._packer.reduce(result))
            scratch = path.with_suffix(f".{secrets.token_hex(8)}")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                scratch.write_bytes(hashlib.sha256(code).digest() + code)
                scratch.replace(path)
            finally:
                scratch.unlink(missing_ok=True)

    def _path(self, codegen: Any) -> Path:
        machine = hashlib.sha256(repr((codegen.magic_tuple(), _VERSIONS)).encode()).hexdigest()
        return Path(self.cache_path, f"{self._name}-{machine[:16]}.nbc")
