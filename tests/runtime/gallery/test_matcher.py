import time
from dataclasses import replace

import numpy as np
import pytest
from gallery_support import CodeRecognizer, enrol, names, probe, sample, samples

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.gallery import Gallery
from palm_edge.runtime.matcher import Matcher, search


def outcomes(matcher, name, template):
    """Identification and verification obey the same rules."""
    return {v.name or v.reason for v in (matcher.identify(template), matcher.verify(name, template))}


def test_people_are_named_and_strangers_are_not(matcher):
    assert matcher.identify(probe(1)).reason == "unknown_palm"
    enrol(matcher.gallery, 1, 2, 3)
    assert outcomes(matcher, "simulated-2", probe(2)) == {"simulated-2"}
    assert outcomes(matcher, "simulated-2", probe(4)) == {"unknown_palm"}
    assert matcher.verify("simulated-2", probe(1)).name is None
    assert matcher.verify("simulated-4", probe(1)).reason == "not_enrolled"
    assert matcher.identify(probe(2)).stage_ms.keys() == {"shortlist", "rescore"}


def test_either_hand_opens(matcher):
    matcher.enroll("simulated-1", samples(1))
    matcher.enroll("simulated-1", samples(2), add_palm=True)
    assert all(outcomes(matcher, "simulated-1", probe(palm)) == {"simulated-1"} for palm in (1, 2))


def test_the_rate_tightens_with_the_gallery_and_the_attempts(matcher, recognizer):
    enrol(matcher.gallery, 1)
    matcher.identify(probe(1))
    assert recognizer.rates[-1] == 1e-5
    with matcher.gallery.edit() as edit:
        for palm in range(2, 101):
            edit.add(str(palm), samples(palm))
    matcher.identify(probe(1), attempts=5)
    assert recognizer.rates[-1] == pytest.approx(1e-3 / (300 * 5))
    matcher.verify("simulated-1", probe(1), attempts=2)
    assert recognizer.rates[-1] == pytest.approx(1e-5 / (3 * 2))


def test_a_decision_makes_few_comparisons(matcher, recognizer):
    enrol(matcher.gallery, *range(1, 13))
    matcher.identify(probe(1))
    assert len(recognizer.rates) == 1
    recognizer.rates.clear()
    matcher.identify(probe(50))
    others = (search.SHORTLIST_PALMS - 1) * search.SAMPLES_OF_OTHER_PALMS
    assert len(recognizer.rates) <= search.SAMPLES_OF_BEST_PALM + others


def test_the_best_descriptor_does_not_decide(matcher):
    matcher.gallery.add("simulated-1", samples(1))
    matcher.gallery.add("simulated-2", [replace(sample(2), descriptor=probe(1).descriptor)])
    closer = replace(probe(1), descriptor=0.6 * probe(1).descriptor + 0.45 * sample(1).descriptor)
    assert matcher.gallery.index().nearest(closer, 1)[0].name == "simulated-2"
    assert matcher.identify(closer).name == "simulated-1"


def test_no_silent_downgrade(matcher, recognizer):
    matcher.enroll("simulated-1", samples(1))
    assert outcomes(matcher, "simulated-1", probe(1, veins=False)) == {"veins_required"}
    assert outcomes(matcher, "simulated-1", probe(1, veins=7)) == {"unknown_palm"}
    lenient = Matcher(recognizer, matcher.gallery, allow_print_only=True)
    assert outcomes(lenient, "simulated-1", probe(1, veins=False)) == {"simulated-1"}
    assert outcomes(lenient, "simulated-1", probe(1, veins=7)) == {"unknown_palm"}


def test_an_older_print_only_palm_is_no_way_round_the_veins(matcher):
    matcher.enroll("simulated-1", samples(1, veins=False))
    assert outcomes(matcher, "simulated-1", probe(1, veins=False)) == {"simulated-1"}
    matcher.enroll("simulated-1", samples(1), add_palm=True)
    assert outcomes(matcher, "simulated-1", probe(1)) == {"simulated-1"}
    assert outcomes(matcher, "simulated-1", probe(1, veins=False)) == {"veins_required"}
    assert outcomes(matcher, "simulated-1", probe(1, veins=7)) == {"unknown_palm"}
    with pytest.raises(PalmEdgeError, match="add --ir"):
        matcher.enroll("simulated-1", samples(2, veins=False), add_palm=True)


def test_a_door_with_infrared_asks_everyone_for_veins(matcher, recognizer):
    matcher.enroll("simulated-1", samples(1, veins=False))
    assert outcomes(matcher, "simulated-1", probe(1, veins=7)) == {"veins_required"}
    verdict = Matcher(recognizer, matcher.gallery, allow_print_only=True).identify(probe(1, veins=7))
    assert verdict.name == "simulated-1" and not verdict.used_veins


def test_a_refusal_is_falsy_and_says_who_was_refused(matcher, recognizer, gallery):
    person = matcher.enroll("simulated-1", samples(1))
    assert matcher.verify("simulated-1", probe(1)) and matcher.identify(probe(1)).person == person
    assert not matcher.verify("simulated-1", probe(2)) and not matcher.verify("simulated-2", probe(2))
    assert matcher.identify(probe(2)).person is None
    refusal = Matcher(recognizer, gallery, groups=["lab"]).identify(probe(1))
    assert not refusal and (refusal.name, refusal.person) == (None, person)


def test_a_known_name_is_refused_unless_a_palm_is_to_be_added(matcher, gallery):
    with pytest.raises(PalmEdgeError, match="nobody is enrolled as"):
        matcher.enroll("simulated-1", samples(1), add_palm=True)
    matcher.enroll("simulated-1", samples(1), ["vault"])
    with pytest.raises(PalmEdgeError, match="--add-palm"):
        matcher.enroll("simulated-1", samples(2), ["visitors"])
    assert not matcher.identify(probe(2))
    person = matcher.enroll("simulated-1", samples(2), ["visitors"], add_palm=True)
    assert (person.palms, person.groups) == (2, ("vault",)) and gallery.people() == [person]


@pytest.mark.parametrize("stray", [sample(2), sample(1, 5, veins=2)])
def test_two_people_s_templates_are_never_one_palm(matcher, stray):
    with pytest.raises(PalmEdgeError, match="not all of one palm"):
        matcher.enroll("simulated-1", [*samples(1), stray])
    assert names(matcher.gallery) == []


def test_both_hands_are_stored_or_neither(matcher):
    matcher.enroll("simulated-1", samples(1))
    with pytest.raises(PalmEdgeError, match="already enrolled as 'simulated-1'"):
        matcher.enroll_palms("simulated-2", [samples(2), samples(1)])
    assert not matcher.identify(probe(2)) and names(matcher.gallery) == ["simulated-1"]
    assert matcher.enroll_palms("simulated-2", [samples(2), samples(3)]).palms == 2


@pytest.mark.parametrize(
    "mistake",
    [
        lambda m: m.identify(None),
        lambda m: m.identify(np.zeros((9, 9))),
        lambda m: m.identify(probe(1), attempts=0),
        lambda m: m.identify(probe(1), attempts=None),
        lambda m: m.verify("simulated-1", None),
        lambda m: m.verify(None, probe(1)),
        lambda m: m.enroll("x", [None]),
        lambda m: m.enroll("x", None),
        lambda m: m.enroll("x", sample(4)),
        lambda m: m.enroll(1001, samples(4)),
        lambda m: m.enroll("x", samples(4), groups=None),
        lambda m: m.enroll("x", samples(4), groups=[7]),
        lambda m: m.enroll_palms("x", []),
        lambda m: m.enroll_palms("x", samples(4)),
        lambda m: m.gallery.add("x", [None]),
        lambda m: m.gallery.remove(None),
        lambda m: m.gallery.set_groups("simulated-1", None),
        lambda m: m.gallery.set_outage_hours("1"),
        lambda m: Matcher(m.gallery, m.recognizer),
        lambda m: Gallery(7),
        lambda m: Gallery(m.gallery.location, 7),
    ],
)
def test_a_wrong_argument_is_explained(three, matcher, mistake):
    with pytest.raises(PalmEdgeError):
        mistake(matcher)
    assert len(names(three)) == 3


@pytest.mark.parametrize("veins", [True, False])
def test_a_palm_has_one_owner(matcher, veins):
    matcher.enroll("simulated-1", samples(1))
    with pytest.raises(PalmEdgeError, match="already enrolled as 'simulated-1'"):
        matcher.enroll("simulated-2", samples(1, veins=veins))
    assert names(matcher.gallery) == ["simulated-1"]
    matcher.gallery.remove("simulated-1")
    matcher.enroll("simulated-2", samples(1))


def test_when_two_people_pass_nobody_gets_in(matcher):
    matcher.gallery.add("simulated-1", samples(1), groups=["lab"])
    matcher.gallery.add("simulated-2", [sample(1, shot) for shot in (5, 6, 7)])
    assert matcher.identify(probe(1)).reason == "ambiguous"
    assert Matcher(matcher.recognizer, matcher.gallery, groups=["lab"]).identify(probe(1)).name is None


def test_a_terminal_admits_its_groups(matcher, recognizer, gallery):
    matcher.enroll("simulated-1", samples(1), groups=["staff"])
    lab = Matcher(recognizer, gallery, groups=["lab", "cleaners"])
    assert outcomes(matcher, "simulated-1", probe(1)) == {"simulated-1"}
    assert outcomes(lab, "simulated-1", probe(1)) == {"not_in_group"}
    gallery.set_groups("simulated-1", ["lab"])
    assert outcomes(lab, "simulated-1", probe(1)) == {"simulated-1"}
    gallery.set_groups("simulated-1", [])
    assert outcomes(lab, "simulated-1", probe(1)) == {"not_in_group"}


def test_not_a_number_never_matches(matcher, recognizer):
    enrol(matcher.gallery, 1)
    broken = replace(probe(1), descriptor=np.full(512, np.nan, np.float32))
    with pytest.raises(PalmEdgeError, match="non-finite"):
        matcher.identify(broken)
    with pytest.raises(PalmEdgeError, match="non-finite"):
        matcher.enroll("simulated-2", [broken])
    recognizer.compare = lambda a, b: float("nan")
    assert outcomes(matcher, "simulated-1", probe(1)) == {"unknown_palm"}


def test_another_model_is_never_compared_and_drops_nothing(three, recognizer):
    other = CodeRecognizer(recognizer.files.folder, "other")
    with pytest.raises(PalmEdgeError, match=r"stand-in.*other.*without --model"):
        Matcher(other, three)
    with pytest.raises(PalmEdgeError, match="cannot be compared"):
        Matcher(recognizer, three).identify(probe(1, model="other"))
    assert len(names(three)) == 3
    for name in names(three):
        three.remove(name)
    Matcher(other, three).enroll("simulated-1", samples(1, model="other"))


def test_another_program_s_changes_show_at_once(matcher, path):
    with Gallery(path) as other:
        enrol(other, 1)
        time.sleep(0.3)
        assert matcher.identify(probe(1)).name == "simulated-1"
        stale = matcher.gallery.index()
        other.remove("simulated-1")
    assert matcher.gallery.samples(next(stale.palms())) == []
    assert matcher.identify(probe(1)).name is None
