"""The light and the buzzer, on mock lines."""

from types import SimpleNamespace

import pytest
from output_support import event
from terminal_stand_ins import FIRST, template, until

from palm_edge.runtime import Reading, Settings
from palm_edge.runtime.events import Preview
from palm_edge.runtime.recognition.problems import Problem
from palm_edge.runtime.sinks import indicator as module
from palm_edge.runtime.sinks.indicator import Indicator, Pattern
from palm_edge.runtime.terminal.outputs import open_door_sinks


def wired(has_panel):
    levels = {"led_red": [], "led_green": [], "buzzer": []}
    return Indicator(
        {name: SimpleNamespace(set=seen.append) for name, seen in levels.items()}, has_panel
    ), levels


def test_with_no_panel_it_guides_the_hand_and_shows_the_outcome(monkeypatch):
    monkeypatch.setattr(module, "GUIDANCE_S", 60)
    indicator, levels = wired(has_panel=False)
    indicator.show(Preview(None, Reading(problem=Problem.TOO_FAR), ""))
    assert indicator.state() == {"light": "amber", "blinking": True, "buzzer": False}
    indicator.show(Preview(None, Reading(template(FIRST)), ""))
    indicator.tick()
    assert levels == {"led_red": [True], "led_green": [True], "buzzer": []}
    indicator.emit(event())
    assert levels == {"led_red": [True, False], "led_green": [True], "buzzer": [True]}
    indicator.emit(event("no_match"))
    assert levels["led_red"][-1] and not levels["led_green"][-1]


def test_with_a_panel_green_is_the_panels_to_give():
    indicator, levels = wired(has_panel=True)
    indicator.emit(event())
    assert not any(levels.values())
    indicator.temporary = Pattern("green", 0.5)
    until(lambda: indicator.tick() or levels["led_green"] == [True, False])


def test_a_pattern_blinks_and_ends():
    pattern = Pattern("red", 2.5, on_s=0.25, off_s=0.75, off="green", began=10)
    assert [pattern.at(now) for now in (10.1, 10.5, 11.1, 12.6)] == ["red", "green", "red", "off"]


@pytest.mark.parametrize(("active_low", "levels"), [(False, [0, 1, 0]), (True, [1, 0, 1])])
def test_a_line_from_the_settings_is_off_at_both_ends(line, active_low, levels):
    [indicator] = open_door_sinks(Settings(led_green="0:4", indicator_active_low=active_low))
    indicator.emit(event())
    indicator.close()
    assert line.levels == levels and not line.held
