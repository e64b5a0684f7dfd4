"""One task's candidates: the items that each step may see, and the race that picks one."""

import math
from collections.abc import Generator, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace

from promptbench_sg.analysis.metrics import exact_metrics
from promptbench_sg.analysis.race import Halving, schedule
from promptbench_sg.backends.base import Backend
from promptbench_sg.core.cell import Cell, cell_names
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Tuning, absolute_name
from promptbench_sg.core.figures import mean
from promptbench_sg.core.task import Example, content_key
from promptbench_sg.core.template_source import TemplateSource
from promptbench_sg.planning.grid import Pairing, pairings
from promptbench_sg.planning.material import Material, load_split
from promptbench_sg.planning.parts import FEWEST_ITEMS, set_apart
from promptbench_sg.planning.rationales import Written
from promptbench_sg.planning.units import Unit, plan
from promptbench_sg.procedures.base import Outcome, Round
from promptbench_sg.procedures.propose import Proposing, shared_instruction
from promptbench_sg.prompting.library import SUFFIX
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.summary import Race, RaceItems, RaceRound

_PRACTICE_ITEMS = 100
_CHARACTERS_A_REPLY_TOKEN_COSTS = 16


class TaskRace:
    def __init__(
        self,
        material: Material,
        backend: Backend,
        tuning: Tuning,
        proposer: Backend | None,
        keeps_ties: bool,
    ) -> None:
        self._keeps_ties = keeps_ties
        task = material.task
        self._material, self._backend = material, backend
        given = list(pairings(material, backend))
        if len(given) < 2 and not proposer:
            raise InputError(
                "tune needs candidates: list several templates, shots or seeds, or add --propose."
            )
        start = self._starting(given)
        self.start = start.cell
        self._start_takes_rationales = any(
            each.rationales for each in given if each.cell.template == start.cell.template
        )
        self._usual_shots = {each.cell: self._shared_shots(each) for each in given}
        self._training, practice = self._training_parts(tuning.holdout, bool(proposer))
        self.proposing = None
        if proposer and practice:
            self.proposing = self._proposing(proposer, tuning.proposals, start, given, practice)
        items = RaceItems(
            len(practice.items) if practice else 0,
            len(self._training.items),
            len(material.items),
            one_file=material.halved,
        )
        self.report = Race(task.name, None, (), items=items)

    @property
    def proposed(self) -> Sequence[TemplateSource]:
        return self.proposing.sources if self.proposing else ()

    def names(self) -> dict[Cell, str]:
        """Every candidate: the cells of the grid, then those of the proposals."""
        every = self._with_proposals(self._material)
        cells = [each.cell for material in every for each in pairings(material, self._backend)]
        names = cell_names(cells) if len(cells) > 1 else [self.start.template]
        return dict(zip(cells, names, strict=True))

    def rounds(self) -> Generator[Round, Outcome, Cell | None]:
        """Gives the cell to evaluate, or None if a round was left incomplete."""
        if self.proposing:
            finished = yield from self.proposing.rounds()
            self.report = self.report.changed(proposals=tuple(self.proposing.proposals))
            if not finished:
                return None
        names = self.names()
        race = Halving(list(names), len(self._training.items), self._keeps_ties)
        scores: Mapping[Cell, float | None] = {}
        for alive, count in race.stages() if len(names) > 1 else ():
            outcome = yield self._round(self._training.first(count), alive)
            if outcome.stopped or not (scores := self._scores(outcome.results, names)):
                return None
            race.rank({cell: -math.inf if x is None else x for cell, x in scores.items()})
        leader = race.leader
        level = [cell for cell in scores if _equal(scores[cell], scores[leader])]
        if self._keeps_ties and self.start in level:  # nothing has shown a reason to change
            leader = self.start
        level.sort(key=lambda cell: cell != leader)
        # Cells that differ only in drawing no shots are one prompt.
        distinct = {cell.effective(): cell for cell in reversed(level)}
        tied = [names[cell] for cell in level if distinct[cell.effective()] == cell]
        nothing_scored = bool(scores) and not any(scores.values())
        self.report = self.report.changed(
            winner=None if nothing_scored else names[leader],
            cell=leader.id,
            settings=leader.axes(),
            tied=tuple(tied) if len(tied) > 1 else (),
        )
        return leader

    def final(self, cell: Cell, diagnostics: Sequence[Material] = ()) -> Round:
        """A cell on the items that score it, and on diagnostics that take this task's prompt."""
        rounds = [self._round(each, [cell]) for each in (self._material, *diagnostics)]
        return Round([unit for each in rounds for unit in each.units])

    def dearest_rounds(self, diagnostics: Sequence[Material]) -> Iterator[Round]:
        """Who survives is not known beforehand, so price it as if the longest prompts did."""
        if self.proposing:
            yield from self.proposing.dearest_rounds()
        lengths = {}
        for unit in self._round(self._training.first(1), list(self.names())).units:
            request = unit.asks[0].request
            reply = _CHARACTERS_A_REPLY_TOKEN_COSTS * (request.max_tokens or 0)
            lengths[unit.cell] = len(request.text()) + reply
        dearest = sorted(lengths, key=lengths.__getitem__, reverse=True)
        for stage in schedule(len(dearest), len(self._training.items)):
            yield self._round(self._training.first(stage.items), dearest[: stage.with_ties])
        others = (cell for cell in dearest if cell.effective() != self.start.effective())
        yield self.final(next(others, self.start) if self.has_gold else dearest[0], diagnostics)

    @property
    def has_gold(self) -> bool:
        """Whether the final items can be scored, as a benchmark's test split cannot."""
        return any(item.example.gold is not None for item in self._material.items)

    def _starting(self, given: Sequence[Pairing]) -> Pairing:
        """The first of each list. Under `all`, the template is the one that `run` would use."""
        material, first = self._material, given[0]
        if material.experiment.template[:1] != ("all",) or not first.cell.scoring:
            return first
        unasked = replace(material, experiment=replace(material.experiment, template=()))
        [usual] = unasked.template_names(first.cell.scoring)
        source = material.sources.get(absolute_name(usual))
        return next((each for each in given if each.prompter.template.source == source), first)

    def _training_parts(self, holdout: int, proposes: bool) -> tuple[Material, Material | None]:
        """The race's items, and the practice items. Neither has a shot among them."""
        material = self._material
        shots = {shot.cluster for each in self._usual_shots.values() for shot in each}
        training = load_split(material.task, "train", material.experiment).examples
        usable = [each for each in training if each.gold is not None and each.cluster not in shots]
        practice: set[str] = set()
        if proposes:
            # An instruction can carry an item's answer, so no twin of a final item may be seen.
            ids = material.split.identifiers
            final = {content_key(each, ids) for each in material.split.examples}
            twins = {each.cluster for each in usable if content_key(each, ids) in final}
            usable = [each for each in usable if each.cluster not in twins]
            count = min(_PRACTICE_ITEMS, holdout, len(usable) // 3)
            practice = set_apart(usable, ids, count, ("practice", material.experiment.sample_seed))
        parts = [self._part({each.cluster for each in usable} - practice, holdout)]
        parts += [self._part(practice, None)] if proposes else []
        if any(len(part.items) < FEWEST_ITEMS for part in parts):
            needed = FEWEST_ITEMS * (3 if proposes else 1)
            raise InputError(
                f"{material.task.name} has too few training items left beside the shots: "
                f"{len(usable):,}, where it takes {needed} or more in separate groups."
            )
        return parts[0], parts[1] if proposes else None

    def _part(self, clusters: set[str], limit: int | None) -> Material:
        part = replace(
            self._material,
            experiment=replace(self._material.experiment, split="train", limit=limit),
            keep=lambda example: example.gold is not None and example.cluster in clusters,
            # What was rendered is kept by item id, and another split has the same ids.
            sources=dict(self._material.sources),
            _prompters={},
        )
        part.rationales = self._material.rationales
        if isinstance(part.rationales, Written) and part.items:
            # A shot's duplicate would be given other shots, for which nothing was written.
            for pairing in pairings(part, self._backend):
                pick, usual = pairing.shot_picker(), self._usual_shots[pairing.cell]
                part.items = [item for item in part.items if pick(item.example) == usual]
        return part

    def _proposing(
        self,
        proposer: Backend,
        wanted: int,
        start: Pairing,
        given: Sequence[Pairing],
        practice: Material,
    ) -> Proposing:
        template = start.prompter.template
        instructions = {template.render(item.example).instruction for item in practice.items}
        instruction = shared_instruction(practice.task, start.cell.template, instructions)

        def like_the_start(cell: Cell) -> bool:
            return replace(cell, template=self.start.template, details="") == replace(
                self.start, details=""
            )

        def practise(source: TemplateSource) -> Unit:
            material = practice if source is template.source else self._using(practice, source)
            wanted = self.start.__eq__ if source is template.source else like_the_start
            return plan([material], [self._backend], wanted)[0]

        taken = [each.cell.template for each in given]
        return Proposing(proposer, wanted, template.source, instruction, practise, taken)

    def _using(self, material: Material, source: TemplateSource) -> Material:
        """The same items under a proposal alone. It stays out of the run's own templates."""
        asked = source.name + SUFFIX
        other = copy(material)
        other.items, other.sources = material.items, {asked: source}
        rationales = material.experiment.rationales if self._start_takes_rationales else None
        other.experiment = replace(material.experiment, template=(asked,), rationales=rationales)
        return other

    def _with_proposals(self, material: Material) -> list[Material]:
        return [material, *(self._using(material, source) for source in self.proposed)]

    def _round(self, material: Material, cells: Sequence[Cell]) -> Round:
        return Round(plan(self._with_proposals(material), [self._backend], cells.__contains__))

    def _scores(
        self, results: Sequence[Result], names: Mapping[Cell, str]
    ) -> Mapping[Cell, float | None]:
        # An item that fails for one candidate is left out for all.
        failed = {r.group for each in results for r in each.records if r.status == "failed"}
        usable = [[r for r in each.records if r.group not in failed] for each in results]
        if not usable[0]:
            return {}
        scores = {
            result.cell: mean(exact_metrics(result.task, records).values())
            for result, records in zip(results, usable, strict=True)
        }
        named = {names[cell]: score for cell, score in scores.items()}
        rounds = (*self.report.rounds, RaceRound(len(usable[0]), named))
        self.report = self.report.changed(rounds=rounds)
        return scores

    def _shared_shots(self, pairing: Pairing) -> Sequence[Example]:
        if self._material.experiment.per_item_shots or pairing.cell.sampler == "similar":
            return ()
        return pairing.shot_picker()(self._material.items[0].example)


def _equal(a: float | None, b: float | None) -> bool:
    return a == b or (a is not None and b is not None and math.isclose(a, b, abs_tol=1e-9))
