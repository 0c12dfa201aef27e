"""`python -m bench.peers` puts the peers' pinned releases in bench/peers/vendor."""

import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
VENDOR = HERE / "vendor"
FILES = (
    "@tensorflow/tfjs/dist/tf.es2017.min.js",
    "@tensorflow/tfjs-backend-webgpu/dist/tf-backend-webgpu.es2017.min.js",
    "@jax-js/jax/dist/*.js",
    "onnxruntime-web/dist/ort.webgpu.bundle.min.mjs",
    "onnxruntime-web/dist/ort-wasm-simd-threaded.asyncify.*",
)


def main() -> None:
    npm = shutil.which("npm")
    if npm is None:
        raise SystemExit("installing the peers needs npm")
    subprocess.run([npm, "ci", "--no-audit", "--no-fund", "--ignore-scripts"], cwd=HERE, check=True)
    shutil.rmtree(VENDOR, ignore_errors=True)
    VENDOR.mkdir()
    for pattern in FILES:
        for path in (HERE / "node_modules").glob(pattern):
            shutil.copyfile(path, VENDOR / path.name)
    download = ["download", "-q", "--no-deps", "-r", "requirements.txt", "-d", str(VENDOR)]
    subprocess.run([sys.executable, "-m", "pip", *download], cwd=HERE, check=True)
    next(VENDOR.glob("pyborch-*.whl")).rename(VENDOR / "pyborch.whl")


if __name__ == "__main__":
    main()
