"""What the rest of the package may see of a fitted forecaster's state."""

from typing import Any

import numpy as np
import pandas as pd

from spancast.errors import InputError
from spancast.forecasting.rows import Rows, join
from spancast.forecasting.site import Site
from spancast.history.history import History
from spancast.methods.schedule import Schedule
from spancast.options import ForecastOptions
from spancast.readings.series import Readings
from spancast.weather import open_meteo


class SiteView:
    options: ForecastOptions
    _site: Site | None = None

    @property
    def site(self) -> Site:
        if self._site is None:
            raise InputError("The forecaster has not been fitted. Call fit first.")
        return self._site

    @property
    def history(self) -> History:
        return self.site.engine.history

    @property
    def schedule(self) -> Schedule:
        return self.site.engine.schedule

    @property
    def read_until(self) -> int:
        """The moment up to which the readings have been worked through."""
        return self.site.engine.now

    @property
    def last_known_until(self) -> int:
        """Up to when the last forecast that went out expected readings; later in a gap."""
        last = self.site.last_issue
        return max(self.read_until, last[2]) if last else self.read_until

    @property
    def settled(self) -> Rows:
        """The track record as arrays: issued, time, band, actual and score."""
        return self.site.engine.track.settled

    def forecasts_since(self, moment: int) -> Rows:
        """Recorded forecasts of the periods from then on, settled or not: issued, time, band."""
        track, tables = self.site.engine.track, []
        for rows in filter(None, (track.settled, track.pending)):
            kept = (rows["time"] >= moment) & ~rows.get("rehearsal", np.False_)
            tables.append({name: rows[name][kept] for name in ("issued", "time", "band")})
        return join(tables)

    @property
    def sources(self) -> list[str]:
        """The names behind the codes in a table's `source`."""
        return list(self.site.engine.recipe.sources)

    @property
    def series_name(self) -> str:
        """The column that holds the readings."""
        return self.site.intake.column

    @property
    def series_unit(self) -> str | None:
        return self.site.intake.unit

    @property
    def weather_credit(self) -> str | None:
        """To be shown with the forecasts, where the weather's licence asks for it."""
        return open_meteo.CREDIT if self.site.weather_source else None

    @property
    def learned_until(self) -> int:
        """The moment of the last learning or calibration."""
        return self.site.engine.learned_until

    def read(self, readings: Any) -> Readings:
        """Read a file as this site's are read, without taking it."""
        return self.site.intake.read(readings, self.options)

    def search(self) -> dict[str, Any] | None:
        """Where NSGA-II ran: its `evaluations`, its `front` and the `chosen` point."""
        return self.site.engine.recipe.search()

    def track_record(self) -> pd.DataFrame:
        """The last 90 days of scheduled forecasts with their outcomes, at most one issue an hour.

        `score` is the outcome's normal score within its calibrated forecast.
        """
        engine = self.site.engine
        record, clock = engine.track.settled, engine.history.clock
        if not record:
            return pd.DataFrame(
                columns=["issued", "time", "lower", "median", "upper", "actual", "score"]
            )
        columns: dict[str, Any] = {name: clock.stamps(record[name]) for name in ("issued", "time")}
        columns |= dict(zip(("lower", "median", "upper"), record["band"].T, strict=True))
        return pd.DataFrame(columns | {name: record[name] for name in ("actual", "score")})
