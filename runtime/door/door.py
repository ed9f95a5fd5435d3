"""From readings to one decision per presentation."""

from collections.abc import Iterator
from dataclasses import replace

from ..events import Decision, Setback
from ..matcher import TOO_FAR, Matcher, Verdict
from ..recognition.problems import Problem
from ..recognition.reading import Reading
from ..recognition.recognizer import Recognizer
from ..recognition.template import Template
from ..sources import Pair
from .presentation import Presentation
from .throttle import Throttle

ATTEMPTS = 3
GONE_S = 0.3
STRANGE_FRAMES = 2  # One odd frame may be blur; this many in a row are another hand.
HOLD, LEAVE = "Hold your palm there", "Take your hand away"


def decision_of(verdict: Verdict) -> Decision:
    score = None if verdict.score is None else round(verdict.score, 4)
    if verdict.name is not None:
        return Decision("match", verdict.name, score, stage_ms=verdict.stage_ms)
    if verdict.reason == TOO_FAR:
        return replace(Decision.retry(Problem.TOO_FAR), score=score, stage_ms=verdict.stage_ms)
    return Decision("no_match", None, score, verdict.reason, stage_ms=verdict.stage_ms)


def decide_once(matcher: Matcher, reading: Reading, claimed: str | None = None) -> Decision:
    """For a still, which is a whole presentation."""
    if reading.template is None:
        return Decision.retry(reading.problem or Problem.NO_PALM)
    if claimed is None:
        return decision_of(matcher.identify(reading.template))
    return decision_of(matcher.verify(claimed, reading.template))


class Door:
    """A match is only ever given on a frame that shows the matched hand, never after it has left."""

    finished = False

    def __init__(self, recognizer: Recognizer, matcher: Matcher) -> None:
        self.guidance = Problem.NO_PALM.advice
        self._recognizer, self._matcher = recognizer, matcher
        self._throttle = Throttle()
        self._current: Presentation | None = None

    def see(self, pair: Pair, reading: Reading) -> Iterator[Decision]:
        if pair.file:
            yield decide_once(self._matcher, reading)
            return
        # Something in the room that looks like the back of a hand must not keep a decided presentation open.
        turned_away = reading.problem is Problem.BACK_OF_HAND and self._current and self._current.decided
        if reading.problem is Problem.NO_PALM or turned_away:
            self.guidance = Problem.NO_PALM.advice
            if self._current and pair.time - self._current.last_seen > GONE_S:
                yield from self.end()
            return
        current = self._current = self._current or Presentation(pair.time)
        current.last_seen = pair.time
        if reading.template and not current.owns(self._recognizer, reading.template):
            if current.strange_frames >= STRANGE_FRAMES:
                # A hand that was never tried may be this one's smear on its way in, so it gets no event.
                if current.attempts:
                    yield from self.end()
                self._current = Presentation(pair.time, cut_in=True)
                yield from self.see(pair, reading)
            return
        if current.attempts:
            # A far palm gets the first attempt only, so that the others are left for when it has come closer.
            reading = reading.at_full_size()
        setback = Setback.THROTTLED if self._throttle.holds(pair.time) else reading.problem
        if current.decided:
            self.guidance = LEAVE
        elif setback:
            current.setbacks[setback] += 1
            self.guidance = setback.advice
        else:
            self.guidance = HOLD
            if best := current.consider(reading, pair.time):
                yield from self._attempt(current, best)

    def end(self, cause: Setback | None = None) -> Iterator[Decision]:
        current, self._current = self._current, None
        if current and (decision := current.last_word(cause)):
            yield self._settle(current, decision)

    def fail(self, pair: Pair) -> Iterator[Decision]:
        current = self._current = self._current or Presentation(pair.time)
        current.last_seen, self.guidance = pair.time, Setback.ERROR.advice
        if not current.decided:
            yield self._settle(current, current.refusal or Decision.retry(Setback.ERROR))

    def _attempt(self, current: Presentation, template: Template) -> Iterator[Decision]:
        decision = decision_of(self._matcher.identify(template, attempts=ATTEMPTS))
        if decision.event == "match" or current.attempts == ATTEMPTS:
            self.guidance = LEAVE
            yield self._settle(current, decision)
        else:
            current.refusal = replace(decision, stage_ms={})

    def _settle(self, current: Presentation, decision: Decision) -> Decision:
        current.decided = True
        # "Come closer" after a comparison was an attempt too, or standing back would dodge the throttle.
        if decision.event != "retry" or decision.score is not None:
            self._throttle.note(decision.event == "match", current.last_seen)
        return decision
