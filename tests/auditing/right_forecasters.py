"""Tables with the columns date, p and y, from forecasters who are exactly right. Each takes a numpy Generator."""

import numpy as np
import pandas as pd
from scipy.stats import norm

import exchange


def table(days, p, y, **more):
    dates = pd.Timestamp("2021-03-01") + pd.to_timedelta(np.asarray(days, float) * 1440, "min").round("min")
    return pd.DataFrame({"date": dates, "p": p, "y": np.asarray(y, float), **more})


def walks(rng, questions, steps):
    """The chance before each step that a walk ends above 0, and whether it does."""
    paths = np.pad(rng.normal(size=(questions, steps)), ((0, 0), (1, 0))).cumsum(axis=1) + rng.normal(
        size=(questions, 1)
    )
    return norm.cdf(paths[:, :-1] / np.sqrt(steps - np.arange(steps))), paths[:, -1] > 0


def winners_first(rng):
    """Each day's rows are sorted by their outcomes, and days grow."""
    days = np.arange(40).repeat(np.arange(40) + 5)
    p = rng.uniform(0.1, 0.9, len(days))
    return table(days, p, rng.random(len(days)) < p).sort_values(["date", "y"], ascending=[True, False])


def both_sides(rng):
    """Each game has a row for each team, a minute apart."""
    p = rng.uniform(0.2, 0.8, 300)
    y = rng.random(300) < p
    return table(
        np.arange(300).repeat(2) + np.tile([0, 1 / 1440], 300), np.ravel([p, 1 - p], "F"), np.ravel([y, ~y], "F")
    )


def cities(rng):
    """Eight cities take turns to say whether the next three days will be warm."""
    noise, known = rng.normal(size=(8, 122)), rng.normal(size=(8, 120))
    total = noise[:, :-2] + noise[:, 1:-1] + noise[:, 2:]
    days = np.arange(120) + np.arange(8)[:, None] / 24
    return table(days.ravel(), norm.cdf(known).ravel(), (known + total / np.sqrt(3) > 0).ravel())


def monthly_shock(rng):
    """A month's questions are all decided at its end, largely by one shock."""
    days, known = np.sort(rng.uniform(0, 720, 600)), rng.normal(size=600)
    shock = rng.normal(size=24)[(days // 30).astype(int)]
    return table(days, norm.cdf(known), known + 0.7 * shock + np.sqrt(0.51) * rng.normal(size=600) > 0)


def titled_revisions(rng):
    """Forty questions are open together, and revised on random days. Only a title tells them apart."""
    p, y = walks(rng, 40, 200)
    question, day = np.nonzero(rng.random((40, 200)) < 0.1)
    return table(day, p[question, day], y[question], title=[f"Will {each} happen?" for each in question])


def rounded_revisions(rng):
    p, y = walks(rng, 10, 150)
    question, step = np.indices(p.shape).reshape(2, -1)
    return table(
        150 * question + step,
        p.ravel().round(1),
        y[question],
        id=question,
        closed=table(150 * question + 149, 0, 0 * question)["date"],
    )


def quarter_ahead(rng):
    """Every day: will the index be higher in 90 days?"""
    known, moves = 0.5 * rng.normal(size=700), rng.normal(size=790).cumsum()
    return table(np.arange(700), norm.cdf(known), known + (moves[90:] - moves[:-90]) / np.sqrt(90) > 0)


def one_question(rng):
    p, y = walks(rng, 1, 120)
    return table(np.arange(120), p[0], y.repeat(120))


def losses_unrecorded(rng):
    """Half of the outcomes that were no are left blank."""
    p = rng.uniform(0.1, 0.9, 600)
    y = rng.random(600) < p
    return table(np.arange(600), p, np.where(y | (rng.random(600) < 0.5), y, np.nan))


def simulated_long_shots(rng):
    """Each revision is a count out of 10,000 draws."""
    paths = np.c_[3 * rng.normal(size=40), 0.03 * rng.normal(size=(40, 39))].cumsum(axis=1)
    p, y = norm.cdf(paths / np.sqrt(1 + 0.03**2 * np.arange(40)[::-1])), paths[:, -1] + rng.normal(size=40) > 0
    question, day = np.indices(p.shape).reshape(2, -1)
    return table(day, rng.binomial(10_000, p.ravel()) / 10_000, y[question], race=question)


def three_keys(rng):
    """A year, a state and a party name the question, and it is asked again at random times."""
    p, question = rng.uniform(0.2, 0.8, 36), rng.integers(0, 36, 600)
    keys = {"year": question // 12, "state": question // 3 % 4, "party": question % 3}
    return table(np.arange(600), p[question], (rng.random(36) < p)[question], **keys)


def no_keys(rng):
    return three_keys(rng)[["date", "p", "y"]]


def tickers(rng):
    """Eighty prices take turns, each day, to be forecast a month ahead."""
    prices = rng.normal(size=(45, 80)).cumsum(axis=0)
    return table((np.arange(15)[:, None] + np.arange(80) / 1440).ravel(), 0.5, (prices[30:] > prices[:15]).ravel())


def year_ahead(rng):
    prices = rng.normal(size=750).cumsum()
    return table(np.arange(500), 0.5, prices[250:] > prices[:500])


def resolved_in_time(rng):
    """Will it happen within 180 days? The file has only what was known on day 400, and no column says when."""
    days, p = np.sort(rng.uniform(0, 400, 300)), rng.uniform(0.1, 0.7, 300)
    waits = (-180 * rng.exponential(size=300) / np.log(1 - p)).clip(max=180)
    return table(days, p, waits < 180)[days + waits <= 400]


MORE = {
    each.__name__: each
    for each in (
        winners_first,
        both_sides,
        cities,
        monthly_shock,
        titled_revisions,
        rounded_revisions,
        quarter_ahead,
        one_question,
        losses_unrecorded,
        simulated_long_shots,
        three_keys,
        no_keys,
        tickers,
        year_ahead,
        resolved_in_time,
    )
}


def answered(rows, **said):
    """The audit of a table by a user who answers questions truthfully, and whether there was one."""
    try:
        return exchange.audit(rows, forecast="p", outcome="y", time="date", **said), bool(said)
    except exchange.InputError as question:
        offers = [line.strip().partition("   ")[0] for line in str(question).splitlines()[1:]]
    *_, truth = [each for each in offers if not each.endswith(("'next'", "'none'", "'half'", "'void'", "rounding=0"))]
    return answered(rows, **said | eval(f"dict({truth})"))
