"""From frames in memory to a name among 10,000 palms, on one core, beside MediaPipe's hand finding.

PALM_EDGE_DATA brings real frames in place of simulated ones, and PALM_EDGE_MEDIAPIPE names a virtual
environment that has mediapipe 0.10.21. A missed target fails its test.
"""

import json
import math
import os
import subprocess
import time
import timeit
from collections import Counter, defaultdict
from itertools import cycle, islice, pairwise
from pathlib import Path

import cv2
import numpy as np
import pytest

from palm_edge.calib.accuracy.distractors import distractor_templates
from palm_edge.calib.accuracy.scoring import embed_samples, load_pair
from palm_edge.calib.accuracy.trial_gallery import trial_gallery
from palm_edge.calib.bench import FrameToName, filled, simulated_workload
from palm_edge.calib.manifest import read_manifest
from palm_edge.engines.cpu.runner import CpuEngine
from palm_edge.runtime import Recognizer
from palm_edge.runtime.gallery import index
from palm_edge.runtime.matcher import Matcher
from palm_edge.runtime.model.files import ModelFiles
from palm_edge.runtime.recognition.windows import shrink, to_grey, upright
from palm_edge.runtime.simulated import SimulatedRig
from palm_edge.runtime.sources import Pair

PALMS = 10_000
CALLS = 200
WARM_UP_CALLS = 10
SWAY_FRAMES = 24
DATA = os.environ.get("PALM_EDGE_DATA")


class Scene:
    """A gallery, and frames of the palms in it. `whole_hand` is the pair that the video is made of."""

    def __init__(self, recognizer):
        if DATA:
            samples = read_manifest(Path(DATA, "cuhksz/dev.csv"))
            by_palm, sizes = defaultdict(list), {}
            for sample in samples[::2]:
                if template := recognizer.embed(*load_pair(sample)):
                    by_palm[sample.palm].append(template)
                    sizes[sample] = sample.box.size
            self.enrolled = list(by_palm.items())
            self.pairs = [Pair(*load_pair(sample), 0) for sample in samples[1::2]]
            self.whole_hand = Pair(*load_pair(min(sizes, key=sizes.get)), 0)
        else:
            workload = simulated_workload(recognizer, SimulatedRig(), use_ir=True)
            self.enrolled, self.pairs = workload.enrolled, list(islice(workload.pairs, 24))
            self.whole_hand = workload.first

    def resized(self, width, height, count=8):
        """Scaled to the height, and widened with black to the width."""

        def fit(image):
            scaled = cv2.resize(image, (height * 4 // 3, height), interpolation=cv2.INTER_AREA)
            side = (width - scaled.shape[1]) // 2
            return cv2.copyMakeBorder(scaled, 0, 0, side, side, cv2.BORDER_CONSTANT)

        return [
            Pair(fit(pair.rgb), fit(pair.ir), 0) for pair in self.pairs[:: len(self.pairs) // count][:count]
        ]

    def video(self):
        """One pair swaying in a loop, by a few pixels a frame."""
        pairs = []
        for phase in np.linspace(0, 2 * math.pi, SWAY_FRAMES, endpoint=False):
            matrix = cv2.getRotationMatrix2D((512, 384), 3 * math.sin(phase), 1)
            matrix[:, 2] += 20 * math.cos(phase), 20 * math.sin(phase)
            frames = (self.whole_hand.rgb, self.whole_hand.ir)
            pairs.append(Pair(*(cv2.warpAffine(frame, matrix, (1024, 768)) for frame in frames), 0))
        return pairs


@pytest.fixture(scope="module")
def recognizer():
    with Recognizer() as recognizer:
        yield recognizer


@pytest.fixture(scope="module")
def scene(recognizer):
    return Scene(recognizer)


@pytest.fixture(scope="module")
def matcher(recognizer, scene):
    with trial_gallery(filled(scene.enrolled, PALMS)) as gallery:
        yield Matcher(recognizer, gallery)


def time_pairs(benchmark, matcher, pairs, video=False):
    """The median in milliseconds. Outcomes and each stage's median go into the saved results."""
    decide, frames, results = FrameToName(matcher, video), cycle(pairs), []
    benchmark.pedantic(
        lambda: results.append(decide(next(frames))), rounds=CALLS, warmup_rounds=WARM_UP_CALLS
    )
    stages = dict.fromkeys(stage for _, stage_ms in results for stage in stage_ms)
    benchmark.extra_info.update(
        frames="real" if DATA else "simulated",
        outcomes=Counter(outcome for outcome, _ in results),
        stage_ms={stage: np.median([ms[stage] for _, ms in results if stage in ms]) for stage in stages},
    )
    return benchmark.stats["median"] * 1e3


def reference_ms(matcher, pairs):
    """The median of the usual work, taken next to what it is compared with."""
    decide, times = FrameToName(matcher), []
    for pair in islice(cycle(pairs), CALLS):
        started = time.perf_counter()
        decide(pair)
        times.append(time.perf_counter() - started)
    return np.median(times) * 1e3


def require_names(benchmark):
    outcomes = benchmark.extra_info["outcomes"]
    assert outcomes["match"] > 0.7 * outcomes.total(), f"the time is not that of reaching a name: {outcomes}"


def mediapipe_ms(pairs, mode, folder, report):
    if not (environment := os.environ.get("PALM_EDGE_MEDIAPIPE")):
        pytest.skip("set PALM_EDGE_MEDIAPIPE to a virtual environment with mediapipe==0.10.21")
    np.save(folder / "frames.npy", [pair.rgb for pair in pairs])
    program = [Path(environment, "bin/python"), Path(__file__).with_name("peer_mediapipe.py")]
    output = subprocess.run(
        [*program, folder / "frames.npy", mode, str(CALLS)], capture_output=True, text=True
    )
    (folder / "frames.npy").unlink()
    assert output.returncode == 0, output.stderr
    peer = json.loads(output.stdout)
    report("share of frames in which MediaPipe found a hand", peer["found"])
    return report(f"MediaPipe {peer['version']} on {mode}, ms", peer["median_ms"])


def test_fresh_pair(benchmark, matcher, scene, report):
    median = report("fresh pair, ms", time_pairs(benchmark, matcher, scene.pairs))
    for stage, ms in benchmark.extra_info["stage_ms"].items():
        report(f"  {stage}, ms", ms)
    require_names(benchmark)
    assert report("p99 / median", np.percentile(benchmark.stats["data"], 99) * 1e3 / median) < 2


@pytest.mark.parametrize(("mode", "target"), [("images", 4), ("video", 2)])
def test_beside_mediapipe(benchmark, matcher, scene, report, tmp_path, mode, target):
    pairs = scene.video() if mode == "video" else scene.pairs
    ours = report(f"{mode} to names, ms", time_pairs(benchmark, matcher, pairs, mode == "video"))
    require_names(benchmark)
    assert report("times faster than MediaPipe", mediapipe_ms(pairs, mode, tmp_path, report) / ours) >= target


def test_no_palm(benchmark, matcher, scene, report):
    if DATA:
        scenes = [
            sample for sample in read_manifest(Path(DATA, "no-palm/dev.csv")) if "scene" in sample.rgb.name
        ]
        frames = [cv2.resize(load_pair(sample)[0], (1024, 768)) for sample in scenes]
    else:
        frames = [SimulatedRig(room=room).shoot(None, None).rgb for room in range(24)]
    ours = time_pairs(benchmark, matcher, [Pair(frame, to_grey(frame), 0) for frame in frames])
    assert report("no palm / fresh pair", ours / reference_ms(matcher, scene.pairs)) <= 0.25


@pytest.mark.parametrize("size", ["320x240", "640x480", "1280x720", "1920x1080", "3840x2160"])
def test_frame_size(benchmark, matcher, scene, report, size):
    ours = time_pairs(benchmark, matcher, scene.resized(*map(int, size.split("x"))))
    outcomes = benchmark.extra_info["outcomes"]
    report("share of frames named", outcomes["match"] / outcomes.total())
    assert report(f"{size} / 1024x768", ours / reference_ms(matcher, scene.pairs)) < 3


def test_print_only(benchmark, recognizer, matcher, scene):
    lenient = Matcher(recognizer, matcher.gallery, allow_print_only=True)
    time_pairs(benchmark, lenient, [Pair(pair.rgb, None, 0) for pair in scene.pairs])
    require_names(benchmark)


def test_calibrated_rig(benchmark):
    """On simulated frames, whose rig is known."""
    rig = SimulatedRig()
    with Recognizer(rig=rig.calibration) as recognizer:
        workload = simulated_workload(recognizer, rig, use_ir=True)
        with trial_gallery(filled(workload.enrolled, PALMS)) as gallery:
            time_pairs(benchmark, Matcher(recognizer, gallery), list(islice(workload.pairs, 24)))
    benchmark.extra_info["frames"] = "simulated"
    require_names(benchmark)


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_cpu_precision(benchmark, matcher, scene, precision):
    with Recognizer(precision=precision, backend="cpu") as recognizer:
        time_pairs(benchmark, Matcher(recognizer, matcher.gallery), scene.pairs)
    require_names(benchmark)


def test_one_comparison(benchmark, recognizer, scene):
    templates = [template for _, own in scene.enrolled for template in own]
    pairs = cycle(pairwise(templates))
    benchmark(lambda: recognizer.compare(*next(pairs)))


def test_beside_the_published_network(benchmark, matcher, scene, report, tmp_path):
    """Random weights cost as much to run as trained ones."""
    torch = pytest.importorskip("torch")
    from palm_edge.export.examples import example
    from palm_edge.export.onnx_model import export
    from palm_edge.models.checkpoint import Checkpoint
    from palm_edge.models.presets import PRESETS

    torch.set_num_threads(1)
    published = Checkpoint.untrained(PRESETS["bpfnet-paper"])
    inputs, graphs = (
        example(published, 0),
        ModelFiles.find(export(published, tmp_path, untrained=True)).graphs,
    )
    engines = {name: CpuEngine(graph) for name, graph in graphs.items()}

    @torch.inference_mode()
    def eager(name):
        published.parts[name](*map(torch.from_numpy, inputs[name].values()))

    def peer_ms(run):
        return np.median(timeit.repeat(lambda: [run(name) for name in graphs], number=1, repeat=7)) * 1e3

    ours = report("fresh pair, ms", time_pairs(benchmark, matcher, scene.pairs))
    plain = report("bpfnet-paper in ONNX Runtime, ms", peer_ms(lambda name: engines[name].run(inputs[name])))
    report("times faster than that", plain / ours)
    peer = report("bpfnet-paper in eager PyTorch, ms", peer_ms(eager))
    assert report("times faster than that too", peer / ours) >= 50


def test_lpcanet_embeds_a_crop(benchmark, scene, report):
    pair = scene.whole_hand
    with Recognizer("lpcanet") as recognizer:
        box = recognizer.detect(pair.rgb)
        crop = shrink(upright(pair.rgb, box, round(box.size)), 16, 16)
        assert benchmark(recognizer.embed_roi, crop)
    assert report("LPCANet on a 16x16 crop, ms", benchmark.stats["median"] * 1e3) < 2


@pytest.mark.skipif(not DATA, reason="set PALM_EDGE_DATA for real palms")
def test_the_first_pass_by_signs_changes_no_decision(benchmark, recognizer, report, monkeypatch):
    """Half of Tongji's palms are enrolled among others that are real or look it, and all are probed."""
    samples, by_palm, probes = read_manifest(Path(DATA, "tongji/dev.csv")), defaultdict(list), []
    for sample, template in zip(samples, embed_samples(recognizer, samples), strict=True):
        (by_palm[sample.palm] if sample.session == "1" else probes).append(template)
    pool = [sample for name in ("tongji", "polyu") for sample in read_manifest(Path(DATA, name, "train.csv"))]
    others, _ = distractor_templates(recognizer, pool, PALMS, use_ir=False)
    enrolled = [(palm, templates[:4]) for palm, templates in by_palm.items()][: len(by_palm) // 2]
    with trial_gallery(enrolled + [(f"other-{n}", [other]) for n, other in enumerate(others)]) as gallery:
        matcher, turns = Matcher(recognizer, gallery), cycle(probes)
        benchmark(lambda: matcher.identify(next(turns)))
        names = [matcher.identify(probe).name for probe in probes]
        monkeypatch.setattr(index, "EXACT_SEARCH_PALMS", 2 * PALMS)
        changed = sum(matcher.identify(probe).name != name for probe, name in zip(probes, names, strict=True))
    report("probes named", sum(map(bool, names)))
    assert report(f"of {len(probes)} decisions, changed by exact search", changed) == 0
