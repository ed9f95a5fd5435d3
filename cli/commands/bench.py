"""`palm-edge bench`."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...engines.errors import PalmEdgeError
from ...runtime.settings import frame_size
from ..options.measuring import JsonOption, ModelOption, NoIrOption, RigOption
from ..options.settings import Backend, Precision
from ..process import reserve_stdout

if TYPE_CHECKING:
    from ...engines.cuda.device import Action, Stream
    from ...engines.profiling.kernel_timing import KernelTimes
    from ...engines.profiling.roi_align_cases import RoiAlignCase
    from ...engines.profiling.timing import EventTimes

app = typer.Typer()

EXIT_OVER_BUDGET = 1
DEFAULT_SIZE = "1024x768"
MIN_SIDE, MAX_SIDE = 120, 4096


@app.command("bench")
def bench(
    camera: Annotated[
        str | None, typer.Option(help="Your own frames: a camera, video or folder.", show_default="simulated")
    ] = None,
    ir: Annotated[str | None, typer.Option(help="The infrared source that goes with --camera.")] = None,
    size: Annotated[
        str | None, typer.Option(help="Of the simulated frames.", show_default=DEFAULT_SIZE)
    ] = None,
    no_ir: NoIrOption = False,
    video: Annotated[bool, typer.Option("--video", help="Follow the palm from frame to frame.")] = False,
    palms: Annotated[int, typer.Option(min=1, max=1_000_000, help="The gallery's size.")] = 10_000,
    frames: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many to time.")] = 300,
    budget_ms: Annotated[
        float | None, typer.Option(help="Exit with 1 if the total's p99 is above this.")
    ] = None,
    model: ModelOption = "bpfnet",
    precision: Precision = None,
    backend: Backend = None,
    rig: RigOption = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the latencies to this file.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Time each stage, and the whole way from frames to a name."""
    from dataclasses import asdict

    import cv2

    from ...calib.bench import (
        measure,
        measure_graphs,
        measure_on_gpu,
        own_workload,
        peak_memory_mb,
        simulated_workload,
    )
    from ...runtime.latency import TOTAL
    from ...runtime.recognition.recognizer import Recognizer
    from ...runtime.rig import RigCalibration
    from ...runtime.simulated import SimulatedRig
    from ...runtime.sources import open_pairs

    if camera and size:
        raise PalmEdgeError("--size is for simulated frames, and --camera's are timed as they come; give one")
    if not camera and (ir or rig):
        raise PalmEdgeError("--ir and --rig are for your own frames; give --camera too")
    if budget_ms is not None and not 0 < budget_ms < float("inf"):
        raise PalmEdgeError("--budget-ms must be a time above 0")
    simulated = SimulatedRig(*parse_size(size or DEFAULT_SIZE))
    if plot:
        from ...calib import plots

        plots.check_target(plot)
    calibration = RigCalibration.load(rig) if rig else None

    reserve_stdout()
    cv2.setNumThreads(1)  # as `palm-edge run` has it
    with Recognizer(model, precision=precision, backend=backend, rig=calibration) as recognizer:
        if recognizer.files.untrained:
            timings, work = measure_graphs(recognizer, frames), {"origin": "probes", "random_weights": True}
            title, held_mb = f"The graphs of {recognizer.files.name}, with RANDOM weights", 0.0
        else:
            if camera:
                with open_pairs(camera, None if no_ir else ir) as source:
                    workload, origin = own_workload(recognizer, source), source.origin
            else:
                workload, origin = simulated_workload(recognizer, simulated, not no_ir, video), "simulated"
            timings, held_mb = measure(recognizer, workload, palms, frames, video), workload.held_bytes / 1e6
            (height, width), has_ir = workload.first.rgb.shape[:2], workload.first.ir is not None
            work = {"origin": origin, "size": [width, height], "ir": has_ir, "video": video, "palms": palms}
            cameras = "RGB + IR" if has_ir else "RGB"
            title = f"{width}x{height} {cameras} ({origin}) to a name among {palms:,} palms"
        setup = {
            "model_id": recognizer.model_id,
            "backend": recognizer.backend,
            "precision": recognizer.precision,
        }
        events = measure_on_gpu(recognizer, frames)

    stages, memory_mb = timings.percentiles(), peak_memory_mb()
    kernels = time_roi_align(recognizer.files.graphs.values()) if events else {}
    if as_json:
        results = {"outcomes": timings.outcomes, "stage_ms": stages, "budget_ms": budget_ms}
        memory = {"peak_memory_mb": round(memory_mb, 1), "held_frames_mb": round(held_mb, 1)}
        on_gpu = {"cuda_events": events, "roi_align": kernels} if events else {}
        print(json.dumps(setup | work | results | memory | on_gpu, default=asdict))
    else:
        print(title, "Model {model_id} on {backend}, {precision}\n".format_map(setup), sep="\n")
        print(f"{'ms':<12}" + "".join(f"{name:>9}" for name in stages[TOTAL]))
        for stage, percentiles in stages.items():
            print(f"{stage:<12}" + "".join(f"{ms:9.2f}" for ms in percentiles.values()))
        print(
            "\nFrames:", ", ".join(f"{count} {outcome}" for outcome, count in timings.outcomes.most_common())
        )
        print(
            f"Peak memory: {memory_mb:.0f} MB"
            + (f", with {held_mb:.0f} MB of held frames" if held_mb else "")
        )
        if events:
            show_gpu_times(events, kernels)
    if plot:
        plots.plot_latency(timings.stage_ms, budget_ms, title, plot)
    if budget_ms is not None and stages[TOTAL]["p99"] > budget_ms:
        print(f"Over budget: p99 is {stages[TOTAL]['p99']:.2f} ms, not {budget_ms:g}", file=sys.stderr)
        raise typer.Exit(EXIT_OVER_BUDGET)


def show_gpu_times(events: dict[str, "EventTimes"], kernels: dict[str, "KernelTimes"]) -> None:
    from ...engines.profiling.kernel_timing import side_by_side

    print("\nEach graph on the GPU, medians between CUDA events")
    for graph, times in events.items():
        print(f"{graph:<12}{times}")
    print("\nROIAlign alone, medians", *side_by_side(kernels), sep="\n")


def time_roi_align(graphs: Iterable[Path]) -> dict[str, "KernelTimes"]:
    from ...engines.cuda.gpu import find_gpu
    from ...engines.profiling.kernel_timing import time_kernels

    gpu = find_gpu()
    return time_kernels(graphs, gpu, {"grid_sample": grid_sample}) if gpu else {}


@contextmanager
def grid_sample(case: "RoiAlignCase", stream: "Stream") -> Iterator["Action"]:
    """PyTorch as a `Sampler`. It is handed its grid and averages no bins; the plugin does both itself."""
    from ...engines.profiling.kernel_timing import LAUNCHES

    try:
        import torch
    except ImportError:
        raise PalmEdgeError("PyTorch is not installed; install a CUDA build of it") from None
    if not torch.cuda.is_available():
        raise PalmEdgeError(
            f"PyTorch {torch.__version__} sees no GPU; install a CUDA build that fits the driver"
        )
    inputs = [(torch.tensor(each.features).cuda(), torch.tensor(each.grid).cuda()) for each in case.examples]

    def launch_all() -> None:
        for features, grid in islice(cycle(inputs), LAUNCHES):
            torch.nn.functional.grid_sample(features, grid, align_corners=False)

    launch_all()  # Whatever is set up on first use cannot be captured.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        launch_all()
    with torch.cuda.stream(torch.cuda.ExternalStream(stream.handle)):  # type: ignore[no-untyped-call]
        yield graph.replay


def parse_size(text: str) -> tuple[int, int]:
    width, height = frame_size(text)
    if not all(MIN_SIDE <= side <= MAX_SIDE for side in (width, height)):
        raise PalmEdgeError(f"--size is {text!r}; write WIDTHxHEIGHT, each from {MIN_SIDE} to {MAX_SIDE}")
    return width, height
