"""From readings to one decision per presentation."""

from collections.abc import Iterator
from dataclasses import replace

from ..events import Decision, RetryReason
from ..matcher import Matcher, Verdict
from ..matcher.verdict import TOO_FAR
from ..recognition.problems import Problem
from ..recognition.reading import Reading
from ..recognition.recognizer import Recognizer
from ..recognition.template import Template
from ..sources import Pair
from .presentation import Presentation
from .throttle import Throttle

ATTEMPTS = 3
GONE_S = 0.3
OTHER_HAND_FRAMES = 2  # One odd frame may be blur; this many in a row are another hand.
NO_BARE_PALM = (Problem.BACK_OF_HAND, Problem.HAND_CLOSED, Problem.COVERED)
HOLD, LEAVE = "Hold your palm there", "Take your hand away"


def decision_of(verdict: Verdict, probe: Template) -> Decision:
    person_id, is_match = verdict.person.id if verdict.person else None, verdict.name is not None
    is_far = verdict.reason == TOO_FAR
    # A probe's veins count for nothing against a palm that was enrolled without them.
    with_veins = verdict.used_veins if is_match else probe.has_veins
    return Decision(
        "match" if is_match else "retry" if is_far else "no_match",
        verdict.name,
        score=None if verdict.score is None else round(verdict.score, 4),
        reason=verdict.reason,
        advice=Problem.TOO_FAR.advice if is_far else None,
        stage_ms=verdict.stage_ms,
        evidence="print_and_veins" if with_veins else "print",
        person_id=person_id if is_match else None,
        refused_id=None if is_match else person_id,
        threshold=None if verdict.threshold is None else round(verdict.threshold, 4),
    )


def decide_once(matcher: Matcher, reading: Reading, claimed: str | None = None) -> Decision:
    """For a still, which is a whole presentation."""
    if (probe := reading.template) is None:
        return Decision.retry(reading.problem or Problem.NO_PALM)
    return decision_of(matcher.identify(probe) if claimed is None else matcher.verify(claimed, probe), probe)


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
            yield (
                self._identify(reading.template) if reading.template else decide_once(self._matcher, reading)
            )
            return
        # Something in the room that looks like a hand with no palm must not keep a decided presentation open.
        turned_away = reading.problem in NO_BARE_PALM and self._current and self._current.decided
        if reading.problem is Problem.NO_PALM or turned_away:
            self.guidance = Problem.NO_PALM.advice
            if self._current and pair.time - self._current.last_seen > GONE_S:
                yield from self.end()
            return
        current = self._current = self._current or Presentation(pair.time)
        current.last_seen = pair.time
        if reading.template and not current.owns(self._recognizer, reading.template):
            if current.other_hand_frames >= OTHER_HAND_FRAMES:
                # A hand that was never tried may be this one's smear on its way in, so it gets no event.
                if current.attempts:
                    yield from self.end()
                self._current = Presentation(pair.time, cut_in=True)
                yield from self.see(pair, reading)
            return
        if current.attempts:
            # A far palm gets the first attempt only, so that the others are left for when it has come closer.
            reading = reading.at_full_size()
        retry_reason = RetryReason.THROTTLED if self._throttle.holds(pair.time) else reading.problem
        if current.decided:
            self.guidance = LEAVE
        elif retry_reason:
            current.retry_reasons[retry_reason] += 1
            self.guidance = retry_reason.advice
        else:
            self.guidance = HOLD
            if best := current.consider(reading, pair.time):
                yield from self._attempt(current, best)

    def end(self, cause: RetryReason | None = None) -> Iterator[Decision]:
        current, self._current = self._current, None
        if current and (decision := current.final_decision(cause)):
            yield self._settle(current, decision)

    def fail(self, pair: Pair) -> Iterator[Decision]:
        current = self._current = self._current or Presentation(pair.time)
        current.last_seen, self.guidance = pair.time, RetryReason.ERROR.advice
        if not current.decided:
            yield self._settle(current, current.refusal or Decision.retry(RetryReason.ERROR))

    def _identify(self, template: Template, attempts: int = 1) -> Decision:
        verdict = self._matcher.identify(template, attempts=attempts)
        self._matcher.update_templates(verdict)
        return decision_of(verdict, template)

    def _attempt(self, current: Presentation, template: Template) -> Iterator[Decision]:
        decision = self._identify(template, ATTEMPTS)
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
