"""See inside GPU code: inspect and compare arrays, trace models, and profile kernels."""

from tablab.debug._compare import Comparison, compare
from tablab.debug._compare_modules import (
    ModuleComparison,
    Recording,
    compare_modules,
    record_modules,
)
from tablab.debug._custom import Kernel
from tablab.debug._health import Health, LogitsCheck, check_logits, health
from tablab.debug._images import (
    ImageMetrics,
    ImageMismatch,
    assert_image_close,
    image_fingerprint,
    image_metrics,
)
from tablab.debug._inspect import Inspection, inspect, snapshot
from tablab.debug._kv_cache import CacheReport, kv_cache_report
from tablab.debug._profile import Profile, profile
from tablab.debug._sources import FusedSources, wgsl
from tablab.debug._trace import TraceEntry, trace

__all__ = [
    "CacheReport",
    "Comparison",
    "FusedSources",
    "Health",
    "ImageMetrics",
    "ImageMismatch",
    "Inspection",
    "Kernel",
    "LogitsCheck",
    "ModuleComparison",
    "Profile",
    "Recording",
    "TraceEntry",
    "assert_image_close",
    "check_logits",
    "compare",
    "compare_modules",
    "health",
    "image_fingerprint",
    "image_metrics",
    "inspect",
    "kv_cache_report",
    "profile",
    "record_modules",
    "snapshot",
    "trace",
    "wgsl",
]
