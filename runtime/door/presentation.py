"""One hand's stay in front of the camera: which frames are its own, and which are worth an attempt."""

from collections import Counter, deque

from ..events import Decision, RetryReason
from ..recognition.problems import Problem
from ..recognition.reading import Reading
from ..recognition.recognizer import Recognizer
from ..recognition.template import Template

FRAMES_PER_ATTEMPT = 3
ATTEMPT_GAP_S = 0.15  # Frames any closer would repeat the same attempt.
SAME_HAND_RATE = 1e-3


def same_palm(recognizer: Recognizer, a: Template, b: Template, rate: float = SAME_HAND_RATE) -> bool:
    """Looser than a match, and never a ground for letting anyone in."""
    return recognizer.compare(a, b) >= recognizer.threshold(a, b, rate)


class Presentation:
    def __init__(self, time: float, cut_in: bool = False) -> None:
        self._cut_in = cut_in
        self.last_seen = time
        self.decided = False
        self.attempts = 0
        self.refusal: Decision | None = None
        self.retry_reasons: Counter[Problem | RetryReason] = Counter()
        self.other_hand_frames = 0
        self._recent: deque[Template] = deque(maxlen=3)
        self._candidates: list[tuple[float, Template]] = []
        self._had_veins = False
        self._next_attempt = time

    def owns(self, recognizer: Recognizer, template: Template) -> bool:
        """Whether this is the palm of the last few usable frames. If not, what was gathered is void."""
        if not self._recent or any(same_palm(recognizer, own, template) for own in self._recent):
            self._recent.appendleft(template)
            self.other_hand_frames = 0
            return True
        self.other_hand_frames += 1
        self._candidates.clear()
        return False

    def consider(self, reading: Reading, time: float) -> Template | None:
        """The best frame since the last attempt, once it is time for the next."""
        template = reading.template
        if template is None:
            return None
        if template.has_veins and not self._had_veins:
            self._had_veins = True
            self._candidates.clear()
        if template.has_veins == self._had_veins:  # Veins that failed cannot be hidden for the next try.
            self._candidates.append((reading.quality, template))
        if len(self._candidates) < FRAMES_PER_ATTEMPT or time < self._next_attempt:
            return None
        _, best = max(self._candidates, key=lambda candidate: candidate[0])
        self._candidates.clear()
        self.attempts += 1
        self._next_attempt = time + ATTEMPT_GAP_S
        return best

    def final_decision(self, cause: RetryReason | None) -> Decision | None:
        """For a hand that is gone: never a match, and nothing for a flicker of the detector."""
        if self.decided or (not self._recent and self.retry_reasons.total() < FRAMES_PER_ATTEMPT):
            return None
        if self.refusal:
            return self.refusal
        if cause:
            return Decision.retry(cause)
        # Every hand is cut off on its way in and out, so that is the reason only if there is no other.
        others = self.retry_reasons - Counter({Problem.CUT_OFF: self.retry_reasons[Problem.CUT_OFF]})
        if others.total() >= FRAMES_PER_ATTEMPT:
            return Decision.retry(others.most_common(1)[0][0])
        if self._cut_in:  # More likely the last hand's smear on its way out.
            return None
        return Decision.retry(
            RetryReason.TOO_BRIEF if self._recent else self.retry_reasons.most_common(1)[0][0]
        )
