"""A speaker embedding model that reads Kaldi's filterbank, as 3D-Speaker's and WeSpeaker's do."""

from typing import Any

import kaldi_native_fbank
import numpy as np
from numpy.typing import NDArray

from media.audio.mono import SAMPLE_RATE, Samples

BINS = 80
FRAME = SAMPLE_RATE // 100
FRAMES = 200
"""Every voiceprint is of two seconds, so that all their similarities are on one scale."""


def filterbank(audio: Samples) -> NDArray[np.float32]:
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither = 0
    options.frame_opts.snip_edges = False
    options.mel_opts.num_bins = BINS
    bank = kaldi_native_fbank.OnlineFbank(options)
    bank.accept_waveform(SAMPLE_RATE, (audio * 32768).tolist())
    bank.input_finished()
    return np.array([bank.get_frame(index) for index in range(bank.num_frames_ready)], np.float32)


def voiceprint(session: Any, features: NDArray[np.float32]) -> NDArray[np.float32]:
    """Of length 1. Speech that is too short is repeated."""
    filled = np.resize(features, (FRAMES, BINS))
    batch = (filled - filled.mean(axis=0))[None]
    vector: NDArray[np.float32] = session.run(None, {session.get_inputs()[0].name: batch})[0][0]
    return vector / np.linalg.norm(vector)
