"""The training loop: seeded, resumable, on one CPU or on several GPUs."""

import hashlib
import json
import logging
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import distributed, nn
from torch.optim import Optimizer

from ..calib.manifest import Sample
from ..engines.errors import PalmEdgeError
from ..models.checkpoint import read_tensors, write_tensors
from .objective import Objective

log = logging.getLogger(__name__)
SECONDS_BETWEEN_SAVES = 60


@dataclass(frozen=True)
class Plan:
    """`data` is a digest of what is trained on. A run resumes only under the schedule that began it."""

    steps: int
    batch_size: int
    learning_rate: float
    seed: int
    data: str


def data_digest(samples: list[Sample]) -> str:
    return hashlib.sha256(repr([(s.palm, s.rgb.name, s.box) for s in samples]).encode()).hexdigest()[:12]


def rank() -> int:
    return int(os.environ.get("RANK", 0))


@contextmanager
def processes() -> Iterator[torch.device]:
    """This process's device, joined with the others when torchrun started it."""
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        if distributed.is_initialized():
            distributed.destroy_process_group()


def save_state(
    path: Path, objective: Objective, optimizers: list[Optimizer], facts: dict[str, object]
) -> None:
    tensors = dict(objective.state_dict())
    for number, optimizer in enumerate(optimizers):
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{number}/{index}/{name}": value for name, value in state.items()}
    write_tensors(path, tensors, facts)


def load_state(path: Path, objective: Objective, optimizers: list[Optimizer], schedule: Plan) -> int:
    """Returns the number of steps done."""
    tensors, facts = read_tensors(path)
    if facts.get("schedule") != asdict(schedule):
        raise PalmEdgeError(
            f"{path} is a run with other data or settings ({json.dumps(facts.get('schedule'))}); "
            "repeat those to resume it, or give another --out"
        )
    if not objective.state_dict().keys() <= tensors.keys():
        raise PalmEdgeError(f"{path} is a run of another model; give another --out")
    objective.load_state_dict({name: tensors.pop(name) for name in objective.state_dict()})
    states: dict[int, dict[int, dict[str, torch.Tensor]]] = defaultdict(lambda: defaultdict(dict))
    for key, value in tensors.items():
        _, number, index, name = key.split("/")
        states[int(number)][int(index)][name] = value
    for position, optimizer in enumerate(optimizers):
        optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(states[position])})
    for optimizer in optimizers:
        for parameter, state in optimizer.state.items():
            # Fused optimisers need their state laid out in memory as its parameter is.
            state |= {k: torch.empty_like(parameter).copy_(v) for k, v in state.items() if v.ndim == 4}
    return int(facts["step"])


def fit(objective: Objective, schedule: Plan, state_file: Path, device: torch.device) -> None:
    objective.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimizers = objective.optimizers()
    first = load_state(state_file, objective, optimizers, schedule) if state_file.exists() else 0
    losses_of: nn.Module = objective
    if distributed.is_initialized():
        losses_of = nn.parallel.DistributedDataParallel(objective, find_unused_parameters=True)
    # Most CPUs only emulate bfloat16, which is far slower.
    mixed = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    recent: dict[str, list[float]] = defaultdict(list)
    started = saved = time.monotonic()
    for step in range(first, schedule.steps):
        # Seeded by the step, so that a resumed run sees what an unbroken one would.
        rng = np.random.default_rng([schedule.seed, rank(), step])
        torch.manual_seed(rng.integers(2**31))
        batch = {name: value.to(device) for name, value in objective.draw(rng).items()}
        with torch.autocast(device.type, torch.bfloat16, enabled=mixed):
            losses = losses_of(batch, step / schedule.steps)
        objective.zero_grad()
        torch.stack(list(losses.values())).sum().backward()  # type: ignore[no-untyped-call]
        if not nn.utils.clip_grad_norm_(objective.parameters(), 10).isfinite():
            raise PalmEdgeError(f"training diverged at step {step}; start again with a lower --learning-rate")
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = schedule.learning_rate * objective.rate_share((step + 0.5) / schedule.steps)
            optimizer.step()
        for name, loss in losses.items():
            recent[name].append(loss.item())
        if step == schedule.steps // 3:
            objective.eval().settle()
            objective.train()
        if step + 1 == schedule.steps:
            objective.eval().finish()
        done, now = step + 1, time.monotonic()
        if rank() == 0 and (now - saved > SECONDS_BETWEEN_SAVES or done in (first + 1, schedule.steps)):
            save_state(state_file, objective, optimizers, {"schedule": asdict(schedule), "step": done})
            means = ", ".join(f"{name} {np.mean(values):.3f}" for name, values in recent.items())
            left = (now - started) / (done - first) * (schedule.steps - done) / 60
            log.info("%s step %d/%d, %.0f min left: %s", state_file.stem, done, schedule.steps, left, means)
            recent.clear()
            saved = now
    if distributed.is_initialized():
        distributed.barrier()  # The next part may read this one's state.
