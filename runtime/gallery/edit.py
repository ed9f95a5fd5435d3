"""One change to a gallery, made inside a write transaction."""

import secrets
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ...engines.errors import PalmEdgeError
from ..recognition.template import Template
from .index import Index, Page, Palm, Row, quantize
from .names import clean_groups, clean_name
from .vault import Vault

PALMS_PER_PAGE = 1024
MAX_SAMPLES_PER_PALM = 32
MAX_PALMS_PER_PERSON = 16


def new_id() -> str:
    return secrets.token_hex(8)


class Edit:
    """`index` is the gallery as the edit found it. Nothing is stored unless the transaction commits."""

    def __init__(self, vault: Vault, index: Index) -> None:
        self.vault = vault
        self.index = index
        self.head = index.head
        self.events: list[tuple[str, str | None]] = []
        """For the audit log: what happened, and to which person id."""
        self._untouched = dict(index.pages)
        self._loose: dict[str, list[Row]] = {}
        """By name, the rows of every page that has to be written again."""

    def samples(self, palm: Palm) -> list[Template]:
        return self.vault.get_samples(palm, str(self.head.model_id))

    def add(self, name: str, templates: Sequence[Template], groups: Iterable[str] = ()) -> None:
        """Store one palm. The person keeps any groups that they already have."""
        name = clean_name(name)
        if not 0 < len(templates) <= MAX_SAMPLES_PER_PALM:
            raise PalmEdgeError(f"a palm takes 1 to {MAX_SAMPLES_PER_PALM} samples, not {len(templates)}")
        if len({template.has_veins for template in templates}) > 1:
            raise PalmEdgeError("only some of this palm's samples have infrared; give it for all or none")
        for template in templates:
            self.use_model(template.model_id)
        own = [palm for palm, _, _ in self._rows_of(name)]
        if len(own) >= MAX_PALMS_PER_PERSON:
            raise PalmEdgeError(f"{name!r} already has {len(own)} palms; remove them and enrol afresh")
        groups = clean_groups([*clean_groups(groups), *(own[0].groups if own else ())])
        levels, scale = quantize(np.mean([template.descriptor for template in templates], axis=0))
        person = own[0].person if own else new_id()
        reference = self.vault.put_samples(templates)
        palm = Palm(reference, person, name, groups, len(templates), templates[0].has_veins, int(time.time()))
        self.insert((palm, scale, levels))
        self._regroup(name, groups)
        self.events.append(("enrol", person))

    def insert(self, row: Row) -> None:
        self._loose.setdefault(row[0].name, []).append(row)

    def remove(self, name: str) -> str:
        """Erase a person, and return their id."""
        palms = [palm for palm, _, _ in self._loose.pop(self._enrolled(name))]
        self.vault.erase(palm.reference for palm in palms)
        # A backup may hold the same person under an earlier id.
        by_name = f"{self.vault.key.tag(palms[0].name)}:{palms[0].person}"
        self.head = replace(self.head, removed=[*self.head.removed, palms[0].person, by_name])
        self.events.append(("remove", palms[0].person))
        return palms[0].person

    def set_groups(self, name: str, groups: Iterable[str]) -> None:
        name = self._enrolled(name)
        self._regroup(name, clean_groups(groups))
        self.events.append(("groups", self._loose[name][0][0].person))

    def use_model(self, model_id: str) -> None:
        self.head.require_model(model_id)
        self.head = replace(self.head, model_id=model_id)

    def finish(self) -> Index:
        if self._loose:
            # Joining the part-filled pages keeps them few, however many removals there have been.
            for reference, page in list(self._untouched.items()):
                if len(page.palms) < PALMS_PER_PAGE:
                    self._loosen(reference)
        rows = [row for rows in self._loose.values() for row in rows]
        self.vault.erase(self.index.pages.keys() - self._untouched.keys())
        pages = dict(self._untouched)
        for start in range(0, len(rows), PALMS_PER_PAGE):
            page = Page.of(rows[start : start + PALMS_PER_PAGE])
            pages[self.vault.put(page.to_bytes())] = page
        head = replace(
            self.head, pages=list(pages), revision=max(self.head.revision + 1, time.time_ns() // 1000)
        )
        if not pages:  # nobody depends on the model any more
            self.vault.erase(reference for reference, _ in head.model_files.values())
            head = replace(head, model_id=None, bundled_name=None, model_files={})
        self.vault.write_head(head)
        return Index(head, pages)

    def _enrolled(self, name: str) -> str:
        name = clean_name(name)
        if not self._rows_of(name):
            raise PalmEdgeError(f"nobody is enrolled as {name!r}; `palm-edge gallery list` shows who is")
        return name

    def _regroup(self, name: str, groups: Sequence[str]) -> None:
        rows = self._loose[name]
        self._loose[name] = [(palm._replace(groups=groups), scale, levels) for palm, scale, levels in rows]

    def _rows_of(self, name: str) -> list[Row]:
        for reference in [reference for reference, page in self._untouched.items() if name in page.by_name]:
            self._loosen(reference)
        return self._loose.get(name, [])

    def _loosen(self, reference: str) -> None:
        for row in self._untouched.pop(reference).rows():
            self.insert(row)
