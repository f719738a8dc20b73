"""`spancast reduce`: the rough-set reduct and decision rules of any table."""

import argparse
import json
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from spancast.errors import InputError
from spancast.options import ReadOptions
from spancast.readings.decision_tables import read_table
from spancast.roughsets.columns import Column, in_words, understand
from spancast.roughsets.covering import decision_rules
from spancast.roughsets.reducts import all_reducts, shortest_reduct
from spancast.roughsets.rules import Rule
from spancast.roughsets.table import DecisionTable

_RULES_PRINTED = 50


def run(args: argparse.Namespace) -> None:
    cells = read_table(args.table, ReadOptions.pick(vars(args)))
    try:
        facts = _facts(cells, _decision_name(list(cells.columns), args.decision), args.all)
    except InputError as fault:
        raise InputError(f"{args.table}: {fault.message}") from None
    print(json.dumps(facts) if args.json else "\n".join(map(_printable, _lines(facts))))


def _decision_name(names: list[str], asked: str | None) -> str:
    """The decision column that was asked for by name or position; by default the last."""
    if len(names) < 2:
        raise InputError("There is only one column. Give attributes and a decision.")
    if asked is None or asked in names:
        return names[-1] if asked is None else asked
    if asked.isdecimal() and 1 <= int(asked) <= len(names):
        return names[int(asked) - 1]
    near = get_close_matches(asked, names, 1)
    advice = f'Did you mean "{near[0]}"?' if near else f"Use one of {', '.join(names[:20])}."
    raise InputError(_printable(f'There is no column "{asked}". {advice}'))


def _facts(cells: pd.DataFrame, decision: str, every: bool) -> dict[str, Any]:
    """Discretise a table, and find its core, a shortest reduct and the rules for `decision`.

    A reduct is a minimal set of columns that decides as well as all of them, and the core is the
    columns that every reduct has. With `every`, all reducts are listed too. Rows with no decision
    and columns that only label the rows are left out.
    """
    decided = understand(decision, cells[decision]).symbols.notna().to_numpy()
    if not decided.any():
        raise InputError(f'No row has a value under "{decision}". Name another --decision.')
    read = {str(name): understand(str(name), texts[decided]) for name, texts in cells.items()}
    labels = [name for name, column in read.items() if column.labels_rows and name != decision]
    columns = {name: column for name, column in read.items() if name not in labels}
    symbols = pd.DataFrame({name: column.symbols for name, column in columns.items()})
    table = DecisionTable(symbols.drop(columns=decision), symbols[decision])
    reducts = all_reducts(table) if every else None
    found = shortest_reduct(table)
    reduct = reducts[0] if reducts and not found.proven_shortest else found.attributes
    rules = decision_rules(table, reduct)
    return {
        "rows": len(table),
        "rows_without_decision": len(cells) - len(table),
        "attributes": table.attributes,
        "decision": decision,
        "labels": labels,
        "cuts": {name: c.cuts.tolist() for name, c in columns.items() if c.cuts is not None},
        "gamma": table.dependency(),
        "core": found.core,
        "reduct": reduct,
        "proven_shortest": every or found.proven_shortest,
        "rules": [_rule(rule, table, columns, decision) for rule in rules],
        "rows_without_rule": _rows_without_rule(rules, table),
    } | ({"reducts": reducts} if every else {})


def _rows_without_rule(rules: list[Rule], table: DecisionTable) -> int:
    """How many rows meet the conditions of no rule."""
    covered = np.zeros(len(table), bool)
    codes = np.asfortranarray(table.codes)
    for rule in rules:
        covered |= rule.matches(codes)
    return len(table) - int(covered.sum())


def _rule(
    rule: Rule, table: DecisionTable, columns: dict[str, Column], decision: str
) -> dict[str, Any]:
    """A rule in the table's own names and values, as plain JSON and as a sentence."""
    tests = {}
    for place, first, last in rule.conditions:
        name = str(table.attributes[place])
        tests[name] = columns[name].test(table.values[place], first, last)
    outcome = columns[decision].test(table.classes, int(rule.outcome), int(rule.outcome))
    premise = " AND ".join(f"{name} is {in_words(test)}" for name, test in tests.items())
    text = f"{f'IF {premise} THEN' if tests else 'ALWAYS'} {decision} is {in_words(outcome)}"
    measures = {"support": rule.support, "certainty": rule.certainty}
    return {"if": tests, "then": outcome, **measures, "text": text}


def _lines(facts: dict[str, Any]) -> Iterator[str]:
    """The facts as lines of text for a terminal."""

    def listed(names: list[str]) -> str:
        return ", ".join(names) or "(none)"

    def line(title: str, text: str) -> str:
        return f"{title:<12}{text}"

    yield line("Decision", facts["decision"])
    yield line("Table", f"rows: {facts['rows']:,}; attributes: {len(facts['attributes']):,}")
    if facts["rows_without_decision"]:
        yield line("Left out", f"rows with no decision: {facts['rows_without_decision']:,}")
    if facts["labels"]:
        yield line("Left out", f"columns that only label the rows: {listed(facts['labels'])}")
    for name, cuts in facts["cuts"].items():
        yield line("In bands", f"{name}, cut at {', '.join(f'{cut:.15g}' for cut in cuts)}")
    yield line("Dependency", f"{facts['gamma']:.4f} (the share of rows that the attributes decide)")
    yield line("Core", listed(facts["core"]))
    proof = "none is shorter" if facts["proven_shortest"] else "a shorter one may exist"
    yield line("Reduct", f"{listed(facts['reduct'])} ({proof})")
    if not facts["gamma"]:
        yield "No row is decided for certain. For a noisy table, see docs/rough-sets.md#noisy-data."
    yield from ("", "Support  Certainty  Rule")
    for rule in facts["rules"][:_RULES_PRINTED]:
        yield f"{rule['support']:>7,}  {rule['certainty']:>9.3f}  {rule['text']}"
    if len(facts["rules"]) > _RULES_PRINTED:
        yield f"These are the first {_RULES_PRINTED} of {len(facts['rules']):,}; --json gives all."
    if facts["rows_without_rule"]:
        yield f"The rules reached their limit. Rows that meet none: {facts['rows_without_rule']:,}."
    if "reducts" in facts:
        yield from ("", f"Every reduct ({len(facts['reducts']):,})")
        yield from map(listed, facts["reducts"])


def _printable(text: str) -> str:
    """Escape the line breaks and terminal codes that a user's cell may hold."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
