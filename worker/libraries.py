"""Settings that the engines' libraries read from the environment, once, as they load."""

import os
from pathlib import Path

# VBMI2 marks the processors, from Ice Lake and Zen 4 on, that keep their clock under AVX-512.
_FAST_AVX512 = {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "avx512_vbmi2"}


def configure_libraries(threads: int) -> None:
    # Left alone, OpenMP, the tokenizers and OpenCV start a thread for each of the host's cores.
    for pool in ("OMP_NUM_THREADS", "RAYON_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(pool, str(threads))
    # Idle threads of numpy's BLAS spin, on the cores that the model needs next.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # OpenMP's threads spin for milliseconds at each of a model's thousands of steps. On busy cores
    # that keeps out the very thread that they wait for. With no spin at all, short texts are slow.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    # Without it, Whisper's encoder spends a quarter of its time mapping and zeroing fresh pages.
    os.environ.setdefault("CT2_CPU_ALLOCATOR_CACHE_MB", "512")
    # CTranslate2 has AVX-512 kernels for the steps between matrix products, but never picks them.
    if processor_flags() >= _FAST_AVX512:
        os.environ.setdefault("CT2_FORCE_CPU_ISA", "AVX512")
    # ONNX Runtime, which detects speech, would keep a database of its use and send it to its maker.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    # It would advise installing torch, which chat on a CPU does without.
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")


def processor_flags() -> set[str]:
    try:
        with Path("/proc/cpuinfo").open() as lines:
            return set(next((line for line in lines if line.startswith("flags")), "").split())
    except OSError:
        return set()
