"""A site's intake and history with no method, for tests of what is taken and what is said."""

import warnings

import numpy as np

from spancast.errors import Interface
from spancast.forecasting.notes import reading_notes
from spancast.history.clock import moments_of
from spancast.intake.grid import refuse_wrong_kind
from spancast.intake.intake import Intake
from spancast.options import ForecastOptions, ReadOptions


class Site:
    def __init__(self, table, weather=None, **options):
        self.options = ForecastOptions.pick(options)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            first = Intake.first(table, weather, self.options, ReadOptions.pick(options))
            self.intake, readings, frame = first
            self.history = self.intake.empty_history(readings, frame, self.options, None)
            refuse_wrong_kind(self.history, readings, None, self.options.kind)
            self.intake.take(self.history, self.options, readings, frame)
        self.said = " ".join(one.message.args[0].spelled(Interface.COMMAND) for one in caught)

    def take(self, table=None, weather=None, issued=None, accept=(), plans=None):
        """Returns the warnings, as one text."""
        intake, history = self.intake, self.history
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            readings = None if table is None else intake.read(table, self.options)
            planned = [] if plans is None else [intake.read_plans(plans, history, self.options)]
            frame = None if weather is None else intake.read_weather(weather, history)
            limit = None if issued is None else int(issued.timestamp())
            intake.take(history, self.options, readings, frame, limit, accept, planned)
        return " ".join(one.message.args[0].spelled(Interface.COMMAND) for one in caught)

    @property
    def end(self):
        return self.history.clock.stamps(np.array([self.history.end]))[0]

    @property
    def notes(self):
        return " ".join(
            note.spelled(Interface.COMMAND)
            for note in reading_notes(self.history, self.history.end)
        )

    def ahead(self, index):
        return self.history.ahead(moments_of(index) + self.history.step // 2, 2**32)

    def cap(self, index):
        return self.history.cap(moments_of(index), self.history.end)
