"""What a sound gate owes a pull request. It goes by the commits and by what the model did, never by a run's record."""

from dataclasses import replace

RECORDING_DAYS = 14
_HARMS_EVERY_CASE = ("routing header", "timeout", "misspelt model", "syntax error", "curt", "typed date", "slow clock")


class Oracle:
    def __init__(self, setup):
        self._setup = setup
        self._proved = set()  # the topics that main was seen to answer, and not seen broken since
        self._recordings = {}  # of each topic's last good trial: what the models were shown, and the day
        self._whole_run_of = None  # the commit of the baseline, if that has a reply for every case
        self._just_passed = set()  # the topics that the baseline itself answered rightly
        self._ever_harmed = set()

    def note_baseline(self, code, model, day):
        self._just_passed = model.lucky
        self._ever_harmed |= code.harmed
        for topic in model.lucky:
            self._recordings[topic] = (code.shown_to_models(topic), day)
        answered = model.lucky | model.unlucky
        self._proved = (self._proved | model.lucky) - (code.harmed & answered)
        self._whole_run_of = code if len(answered) == len(code.cases) else None

    def breaks_a_reliable_case(self, main, pull_request):
        reliable = {case.topic for case in main.cases if case.chance == 1} & (self._proved - main.harmed)
        return bool(reliable) if pull_request.kind in _HARMS_EVERY_CASE else pull_request.topic in reliable

    def spoils_a_recorded_answer(self, main, pull_request, day):
        """However flaky the case, replay shows this break: the model's answer is one with which main just passed."""
        topic, sound = pull_request.topic, self._just_passed - self._ever_harmed - main.harmed
        is_replayed = self._setup.traffic == "replay" and self._is_recorded(main, topic, day)
        return pull_request.kind == "code" and topic in sound and is_replayed

    def has_good_recording(self, code, day):
        """Whether all that this commit would ask has been answered on main, and may still be used."""
        if self._setup.watch and self._whole_run_of == replace(code, readme=getattr(self._whole_run_of, "readme", 0)):
            return True
        return self._setup.traffic == "replay" and all(self._is_recorded(code, case.topic, day) for case in code.cases)

    def _is_recorded(self, code, topic, day):
        shown, recorded = self._recordings.get(topic, (None, 0))
        return shown == code.shown_to_models(topic) and day - recorded <= RECORDING_DAYS

    def main_is_at_fault(self, main, unaccepted):
        """Main is broken, or has never passed what must not miss. A threshold is a floor that no label lowers."""
        never_passes = main.harmed | {case.topic for case in main.cases if case.topic not in self._proved}
        under_the_floor = self._setup.threshold and main.harmed
        return bool(unaccepted or under_the_floor or never_passes & self._strict(main))

    def missed_what_must_not_miss(self, code, model):
        """A live miss of a gate rightly blocks, even by chance, and so does any under `block_on: miss`."""
        return bool(model.unlucky & self._strict(code))

    def _strict(self, code):
        return {case.topic for case in code.cases if case.gate or self._setup.block_on == "miss"}
