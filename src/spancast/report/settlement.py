"""A settlement in words and tables: what the bids earned, and what was left out."""

from spancast.charts.scores import Scores
from spancast.report.page import Block, Table
from spancast.wording import counted, is_significant, listed, p_value

_RIVALS = {
    "median": "Bidding the median",
    "sum_of_bids": "The sum of the sites' bids",
    "perfect": "Perfect foresight",
}


def _money(amount: float) -> str:
    return f"{amount:z,.0f}"


def _left_out(found: Scores) -> str:
    """Say how many periods were settled, and how many were left out and why."""
    causes = {"a reading": found["unread"], "a price": found["unpriced"]}
    lacking = [f"{count:,} without {what}" for what, count in causes.items() if count]
    rest = f"leaves out {listed(lacking)}" if lacking else "leaves none out"
    return f"The settlement covers {counted(found['count'], 'period')}, and {rest}."


def _earned(found: Scores) -> str:
    """Say what the bids earned or, for a load, what they cost."""
    earned = found["earned"]
    pays = earned["perfect"] < 0

    def beside(name: str) -> str:
        gain = earned["bid"] - earned[name]
        return f"{_money(abs(gain))} {'more' if (gain > 0) != pays else 'less'}"

    total = f"{'cost' if pays else 'earned'} {_money(-earned['bid'] if pays else earned['bid'])}"
    foresight = f"{beside('perfect')} than perfect foresight"
    if not found["has_bids"]:
        return f"At the given prices, bidding the median {total}: {foresight}."
    sentence = (
        f"At the given prices the bids {total}: {beside('median')} than bidding the median, and "
        f"{foresight}."
    )
    if not is_significant(found["diebold_mariano"]):
        sentence += " The difference from the median may be chance."
    return sentence


def worth_sentence(against: Scores) -> str:
    """For the verdict: what the difference between two forecasters is worth in money."""
    found, ours, theirs = against["settlement"], against["ours"]["name"], against["theirs"]["name"]
    gain = found["earned"]["bid"] - found["earned"]["other"]
    rate = f", or {abs(gain) / found['energy_mwh']:,.2f} a MWh" if found["energy_mwh"] else ""
    doubt = "is more than" if is_significant(found["diebold_mariano"]) else "could be"
    return (
        f"On the {counted(found['count'], 'period')} that both can settle, {ours} is worth "
        f"{_money(abs(gain))} {'more' if gain >= 0 else 'less'} than {theirs}{rate}; that {doubt} "
        "chance."
    )


def money_tables(found: Scores, labels: dict[str, str]) -> list[Table]:
    """Two tables of what bids earned, in all and by month. `labels` names the bids to show."""
    earned, energy = found["earned"], found["energy_mwh"]
    totals = [
        [
            label,
            _money(earned[name]),
            _money(earned[name] - earned["perfect"]),
            f"{earned[name] / energy:z,.2f}" if energy else "",
        ]
        for name, label in labels.items()
    ]
    months = [[row["month"], *(_money(row[name]) for name in labels)] for row in found["by_month"]]
    return [
        Table(["Bid", "Earned", "Against perfect foresight", "For one MWh"], totals),
        Table(["Month", *labels.values()], months),
    ]


def settlement_finding(scores: Scores) -> tuple[list[str], list[Block]]:
    """The verdict's sentences on money, and the blocks of the report's section."""
    found = scores["settlement"]
    text = (
        f"{_left_out(found)} Each is settled on its last bid: that at the day-ahead price, and the "
        "rest at the imbalance price. Money is in the prices' currency, and what is paid out is "
        "negative. Perfect foresight bids exactly what happened."
    )
    if found["single_price"]:
        text += " With one imbalance price, an imbalance can gain, so a bid can beat even that."
    if found["unit_assumed"]:
        text += " The readings state no unit, so they were taken as MW."
    if test := found["diebold_mariano"]:
        text += f" The bids against the median, by Diebold-Mariano: {p_value(test)}."
    labels = {"bid": "The bids"} if found["has_bids"] else {}
    labels |= {name: label for name, label in _RIVALS.items() if name in found["earned"]}
    return [_earned(found), _left_out(found)], [text, *money_tables(found, labels)]
