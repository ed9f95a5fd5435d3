"""`palm-edge calibrate int8`."""

import shlex
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...options.measuring import ModelOption, ModelOutOption

if TYPE_CHECKING:
    from ....calib.manifest import Sample
    from ....runtime.model.files import ModelFiles

app = typer.Typer()


@app.command("int8")
def calibrate_int8(
    sources: Annotated[list[Path], typer.Argument(help="Folders of frames, or manifests.")],
    ir: Annotated[Path | None, typer.Option(metavar="DIR", help="The IR frames of a lone folder.")] = None,
    model: ModelOption = "bpfnet",
    out: ModelOutOption = None,
    check: Annotated[
        list[Path] | None,
        typer.Option(metavar="CSV", help="Other people's palms, to compare the precisions on. Repeatable."),
    ] = None,
    palms: Annotated[int | None, typer.Option(min=2, help="Check only the first so many palms.")] = None,
    samples: Annotated[int, typer.Option(min=16, max=5000, help="The most to take from a source.")] = 100,
    tolerance: Annotated[
        float, typer.Option(min=0.01, max=1.5, help="The drift allowed. Less keeps more layers in FP16.")
    ] = 1.0,
) -> None:
    """Fit INT8 ranges to your frames. Exits 1, and writes nothing, if a --check finds a loss."""
    from ....calib.int8.calibration import calibrate, gather_samples
    from ....calib.manifest import read_manifest
    from ....runtime.model.copy import check_destination, copy_model, default_folder
    from ....runtime.model.files import ModelFiles

    source = ModelFiles.find(model)
    out = out or default_folder(model, source)
    check_destination(source, out)
    frames = gather_samples(sources, ir, samples)
    checks = {manifest: read_manifest(manifest) for manifest in check or ()}
    with tempfile.TemporaryDirectory(prefix="palm-edge-") as scratch:
        draft = copy_model(source, Path(scratch))
        for name, ranges in calibrate(draft, frames, tolerance).items():
            counts = f"{len(ranges.layers)} of {len(ranges.drift)}"
            print(f"{name}: {counts} layers in INT8, fitted on {ranges.samples} inputs", flush=True)
        verdicts = [_passes(draft, manifest, rows, palms) for manifest, rows in checks.items()]
        if not all(verdicts):
            print("Nothing was written. Try a lower --tolerance or more frames, or keep the present ranges.")
            raise typer.Exit(1)
        copy_model(draft, out)
    print(f"Wrote the ranges. Use them with --model {shlex.quote(str(out))}, and on a GPU --precision int8")


def _passes(files: "ModelFiles", manifest: Path, samples: "list[Sample]", palms: int | None) -> bool:
    from ....calib.int8.precision_check import check_precisions
    from ....calib.splits import first_palms

    outcomes = list(
        check_precisions(files, [sample for sample in first_palms(samples, palms) if sample.palm])
    )
    fp32 = outcomes[0]
    print(f"\n{manifest}: {fp32.genuine:,} genuine and {fp32.impostor:,} impostor pairs")
    print("enrolled  presented  TAR at 1e-4  accepted  false matches")
    for row in outcomes:
        figures = f"{row.tar:11.2%}  {row.matches / row.genuine:8.2%}  {row.false_matches:13}"
        print(
            f"{row.enrolled:8}  {row.presented:9}  {figures}  {', '.join(row.faults(fp32))}".rstrip(),
            flush=True,
        )
    return not any(row.faults(fp32) for row in outcomes)
