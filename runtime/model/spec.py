"""All that is particular to one model and is no weight: its sizes, its score and its gates.

The defaults are where a newly exported model starts. `palm-edge calibrate threshold` fits the fields
that say so.
"""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Layout:
    """What the graphs take. It gives templates their meaning, so it is part of the model's id."""

    search_frame: tuple[int, int] = (256, 144)
    aligner_window: int = 128
    aligner_context: float = 3.4
    """The window's side, in palm sides."""
    crop_share: float = 0.92
    """Of the aligned square. Its rim bends away from the camera, and moves with the thumb."""
    window: int = 160
    context: float = 1.45
    crop: int = 96
    max_spacing: float = 2.0
    """Between a window's samples, in a pyramid level's pixels. Wider aliases, and half of it blurs."""
    code_side: int = 24
    min_size: int = 12
    small_below: int = 14
    """In pixels across the palm: where the graph for small palms, if there is one, takes over."""
    full_size: int = 32


@dataclass(frozen=True)
class Score:
    zooms: tuple[float, ...] = (-0.08, 0, 0.08)
    turns: tuple[float, ...] = (-5, 0, 5)
    """The misalignments that are tried besides shifts: log scales and degrees."""
    counts_overlap: bool = True
    """Whether chance agreement is judged by the cells that both codes fill, or by the emptier code."""
    descriptor_weight: float = 0.02
    vein_share: float = 0.4
    agreement_rates: tuple[float, float] = (1e-3, 3e-4)
    """With print and veins, each must pass its own threshold for this false-match rate."""
    clean_dirt: float = 0.1
    """Fitted: so much is seen in the fine texture of clean skin too, and costs nothing."""
    vouched_dirt: float = 0.12
    vouching: tuple[float, float] = (0.3, 0.55)
    """So much more is free as the descriptors' cosine rises between these, which light dirt seldom causes."""
    dirt_penalty: float = 0.7
    most_dirt_penalty: float = 0.3
    mark_penalty: float = 0.12
    """Fitted, never below these: what the score loses by dirt, and by marks, that both templates have."""
    crease_penalty: float = 0.0
    dark_creases: tuple[float, float] = (0.008, 0.011)
    """For an embedder that finds all dark creases alike: what the score loses, between these contrasts."""


@dataclass(frozen=True)
class Gates:
    min_search_score: float = 0.36
    clear_search_score: float = 0.4
    min_hand_score: float = 0.42
    sure_hand_score: float = 0.9
    sure_nothing_score: float = 0.95
    settled: float = 0.06
    veins_settled: float = 0.42
    """A correction this small, in palm sides, is not worth another look. Veins are broader than creases."""
    min_seen: float = 0.6
    """The share of the palm inside the frame."""
    max_size: float = 0.75
    """The palm's side, as a share of the frame's shorter one."""
    min_brightness: float = 8
    dim_brightness: float = 45
    """Under this, lines that cannot be made out are put down to the light."""
    max_glare: float = 0.5
    """The share of the palm that is burnt out."""
    min_sharpness: float = 1.5
    full_sharpness: float = 2.5
    min_small_contrast: float = 0.15
    """Enlarged, a few pixels' noise looks like lines to the network, so a small palm's must be stronger."""
    min_texture: float = 0.3
    min_vein_texture: float = 0.3
    """Fitted: the share of a line code that is not zero, on bare skin."""
    max_covered: float = 0.5
    max_other: tuple[float, float] = (0.6, 0.3)
    """The chance that the crop shows no palm: where the aligner is sure of one, and where it is not."""
    max_dirt: float = 1.0
    min_infrared: float = 0.1
    sure_infrared: float = 0.8
    """The chance that the second picture is no colour picture: very low (fitted), and high enough."""
    max_print_agreement: tuple[float, float] = (0.21, 0.28)
    """Under either, the picture is read as a print, and may agree with this palm's by no more than this."""
    max_likeness: float = 0.88
    """Real infrared correlates with the colour picture by up to 0.8, and a copy by nearly 1."""


@dataclass(frozen=True)
class Outline:
    """Fitted to annotated boxes: from the finger valleys' box to the one that is reported."""

    down: float = 0.0
    log_scale: float = 0.0


@dataclass(frozen=True)
class Spec:
    layout: Layout = field(default_factory=Layout)
    score: Score = field(default_factory=Score)
    gates: Gates = field(default_factory=Gates)
    outline: Outline = field(default_factory=Outline)

    @classmethod
    def from_json(cls, facts: dict[str, Any]) -> "Spec":
        def values(part: str) -> dict[str, Any]:
            return {k: tuple(v) if isinstance(v, list) else v for k, v in facts[part].items()}

        return cls(
            Layout(**values("layout")),
            Score(**values("score")),
            Gates(**values("gates")),
            Outline(**values("outline")),
        )


# What model folders of format 1 left unsaid, because their release had it in its source.
FORMAT_1 = Spec(
    Layout(aligner_context=2.9, crop_share=1, max_spacing=2.4),
    Score(
        (-0.1, 0, 0.1), (-6, 0, 6), counts_overlap=False, dirt_penalty=0, mark_penalty=0, crease_penalty=0.03
    ),
    Gates(
        min_hand_score=0.8,
        settled=0.02,
        veins_settled=0.04,
        min_sharpness=1.55,
        min_texture=0.7,
        min_vein_texture=0.7,
        max_dirt=0.25,
    ),
)
