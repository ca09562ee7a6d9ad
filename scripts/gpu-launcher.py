"""gpu-launcher.py PROGRAM ARGUMENT...: starts one of the GPU bundle's programs on this Python's PyTorch."""

import importlib.util
import os
import runpy
import signal
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent


def torch_libraries(wanted: str) -> Path:
    """Found without importing PyTorch, which takes seconds."""
    advice = f"Set PYTHON to an interpreter that has the CUDA build of PyTorch {wanted}"
    package = importlib.util.find_spec("torch")
    if package is None or package.origin is None:
        raise LookupError(f"{sys.executable} has no PyTorch. {advice}.")
    folder = Path(package.origin).parent
    version = runpy.run_path(str(folder / "version.py"))["__version__"]
    release = version.partition("+")[0]
    if release != wanted:
        raise LookupError(
            f"this bundle was compiled for PyTorch {wanted}, and {sys.executable} has {version}. "
            f"{advice}, or make another bundle with `make gpu-bundle TORCH={release}`."
        )
    if not (folder / "lib/libtorch_cuda.so").exists():
        raise LookupError(f"PyTorch {version} in {folder} was built without CUDA. {advice}.")
    return folder / "lib"


def put_first(variable: str, folder: Path) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))


def main() -> None:
    program, *arguments = sys.argv[1:]
    try:
        put_first("LD_LIBRARY_PATH", torch_libraries((HERE / "torch-version").read_text().strip()))
    except LookupError as error:
        print(f"{program}: error: {error}", file=sys.stderr)
        sys.exit(2)
    if program == "dart-gpu-check":
        os.execv(sys.executable, [sys.executable, str(HERE / "gpu_check.py"), str(HERE), *arguments])
    put_first("PATH", HERE)  # for make
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(HERE / program, [program, *arguments])


if __name__ == "__main__":
    main()
