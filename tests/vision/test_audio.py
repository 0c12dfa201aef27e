import itertools
import struct
import wave

import numpy as np
import pytest
import scipy.io.wavfile
import scipy.signal

import tablab.torch as ours
import torch as real

SIGNAL = np.random.default_rng(0).uniform(-0.9, 0.9, (2, 3001))


@pytest.mark.parametrize(
    "code, place",
    [
        ("T.MFCC(melkwargs={'n_mels': 40}).to(x.device)(x)", "cuda"),
        ("T.Resample(44100, 16000).to(x.device)(x)", "cuda"),
        ("F.lowpass_biquad(x[:, :200], 8000, 900)", "cuda"),
        ("T.PitchShift(800, 2, n_fft=64)(x)", "cpu"),
        ("T.SpecAugment(2, 5, 2, 5, False)(T.MelSpectrogram(n_mels=16)(x))", "cpu"),
        ("T.GriffinLim(64, 2)(T.Spectrogram(64)(x))", "cpu"),
        ("F.overdrive(x[:, :90].contiguous())", "cpu"),
        ("A.compliance.kaldi.fbank(x[:1])", "cpu"),
        ("A.models.Conformer(8, 2, 16, 1, 3).eval()(x.view(2, -1, 8), t.tensor([125, 40]))", "cpu"),
    ],
)
def test_as_on_pytorch(assert_same_audio, code, place):
    def program(torch, audio):
        x = (torch.rand(2, 1000) - 0.5).to("cpu" if torch is real else place)
        names = {"t": torch, "A": audio, "T": audio.transforms, "F": audio.functional, "x": x}
        return torch.utils._pytree.tree_map(torch.Tensor.cpu, eval(code, names))

    assert_same_audio(program, tolerance=(1e-3, 2e-4))


@pytest.mark.parametrize("order, cutoff", [(1, 0.3), (2, 0.01), (8, 0.2), (4, 0.002)])
def test_filters_keep_their_digits_however_sharp(our_audio, order, cutoff):
    b, a = scipy.signal.butter(order, cutoff)
    found = our_audio.functional.lfilter(*map(ours.from_numpy, (SIGNAL, a, b)), clamp=False)
    expected = scipy.signal.lfilter(b, a, SIGNAL)
    np.testing.assert_allclose(found.numpy(), expected, 0, 1e-6 * np.abs(expected).max())


def test_the_gradients_of_a_bank_of_filters(our_audio):
    a, b = np.array([[1.0, -0.9, 0.3], [2, 0.5, 0]]), np.array([[0.1, 0.2, 0.3], [1, 0, -1]])
    inputs = [ours.tensor(x, requires_grad=True) for x in (SIGNAL[:, :11], a, b)]
    assert ours.autograd.gradcheck(lambda *x: our_audio.functional.lfilter(*x, False), inputs)


def test_forced_alignment_is_the_best_of_all_paths(our_audio):
    ours.manual_seed(0)
    scores, labels = ours.randn(1, 6, 3).log_softmax(2), [1, 1, 2]
    table = scores[0].numpy()
    paths = [
        path
        for path in itertools.product(range(3), repeat=6)
        if [label for label, _ in itertools.groupby(path) if label] == labels
    ]
    best = max(paths, key=lambda path: table[range(6), path].sum())
    path, chosen = our_audio.functional.forced_align(scores, ours.tensor([labels]))
    assert (tuple(path[0].tolist()), chosen[0].tolist()) == (best, table[range(6), best].tolist())
    with pytest.raises(RuntimeError, match="too long"):
        our_audio.functional.forced_align(scores[:, :3], ours.tensor([labels]))


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_the_transducer_loss_sums_all_paths(our_audio, place):
    def paths(table, labels):
        """From a corner of the lattice: a blank moves on in time, a label in the text."""
        if len(table) == 1 and not labels:
            return table[0, 0, -1]
        ways = [table[0, 0, -1] * paths(table[1:], labels)] if len(table) > 1 else []
        return sum(ways + [table[0, 0, x] * paths(table[:, 1:], labels[1:]) for x in labels[:1]])

    real.manual_seed(0)
    logits = real.randn(3, 4, 3, 5, requires_grad=True)
    texts, frames, lengths = [[1, 1], [3, 0], [0, 0]], [4, 2, 3], [2, 1, 0]
    cases = zip(logits.softmax(3), texts, frames, lengths, strict=True)
    expected = -real.stack([paths(table[:t], text[:u]) for table, text, t, u in cases]).log()
    expected.sum().backward()
    x = ours.tensor(logits.tolist(), device=place, requires_grad=True)
    rest = [ours.tensor(each, dtype=ours.int32, device=place) for each in (texts, frames, lengths)]
    found = our_audio.functional.rnnt_loss(x, *rest, reduction="none")
    found.sum().backward()
    np.testing.assert_allclose(found.tolist(), expected.tolist(), 1e-5)
    np.testing.assert_allclose(x.grad.tolist(), logits.grad, 1e-4, 1e-6)


@pytest.mark.parametrize(
    "dtype, scale, zero",
    [("u1", 2**7, 128), ("i2", 2**15, 0), ("i4", 2**31, 0), ("f4", 1, 0), ("f8", 1, 0)],
)
def test_wav_files_of_each_depth(our_audio, tmp_path, dtype, scale, zero):
    levels = (SIGNAL * scale + zero).astype(dtype)
    scipy.io.wavfile.write(path := tmp_path / "a.wav", 8000, levels.T)
    samples, rate = our_audio.load(path, frame_offset=3, num_frames=50)
    assert (rate, samples.dtype) == (8000, ours.float32)
    np.testing.assert_allclose(samples.numpy(), (levels[:, 3:53] - float(zero)) / scale, 1e-6)


@pytest.mark.parametrize("stated_size", [6, 0, 2**32 - 1])
def test_a_recorders_file_with_24_bits_a_note_and_no_final_size(our_audio, tmp_path, stated_size):
    header = struct.pack("<HHIIHHHHIH14x", 0xFFFE, 1, 44100, 132300, 3, 24, 22, 24, 4, 1)
    chunks = b"fmt (\0\0\0" + header + b"LIST\3\0\0\0abc\0data" + struct.pack("<I", stated_size)
    (path := tmp_path / "a.WAV").write_bytes(b"RIFF\0\0\0\0WAVE" + chunks + b"\0\0\x40\0\0\x80")
    with path.open("rb") as file:
        assert our_audio.load(file)[0].tolist() == [[0.5, -1]]
    path.write_bytes(path.read_bytes()[:30])
    with pytest.raises(RuntimeError, match="cut short"):
        our_audio.load(path)


def test_saving_rounds_and_clips(our_audio, tmp_path):
    our_audio.save(tmp_path / "a.wav", ours.tensor([[0.5, 1, -3], [0, 0.1, 2]]), 22050)
    with wave.open(str(tmp_path / "a.wav")) as file:
        assert (file.getnchannels(), file.getframerate()) == (2, 22050)
        levels = np.frombuffer(file.readframes(9), np.int16).tolist()
    assert levels == [16384, 0, 32767, 3277, -32768, 32767]


def test_other_formats_go_through_soundfile(our_audio, installed_aside, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(installed_aside("soundfile==0.14.0"))
    our_audio.save(path := tmp_path / "a.flac", ours.from_numpy(SIGNAL), 8000)
    assert path.read_bytes().startswith(b"fLaC")
    np.testing.assert_allclose(our_audio.load(path)[0].numpy(), SIGNAL, atol=2**-14)
