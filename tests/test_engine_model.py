"""The engine against the naive model: events, margin decisions and money, after every command."""

import random
from collections import Counter

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule
from pair import WEIGHTS, Pair, random_rules


class Machine(RuleBasedStateMachine):
    @initialize(seed=st.integers(0, 2**32))
    def open(self, seed):
        rng = random.Random(seed)
        self.pair = Pair(rng, random_rules(rng))
        for _ in range(15):
            self.pair.play(rng, "limit")

    @rule(command=st.sampled_from(list(WEIGHTS)), seed=st.integers(0, 2**32))
    def command(self, command, seed):
        self.pair.play(random.Random(seed), command)


TestMachine = Machine.TestCase
TestMachine.settings = settings(stateful_step_count=60)


@pytest.mark.parametrize("group", range(4))
def test_long_streams_agree_and_reach_every_command(group):
    tally = Counter()
    for seed in range(12):
        rng = random.Random(f"{group}/{seed}")
        pair = Pair(rng, random_rules(rng) if group else {})
        for _ in range(400):
            pair.play(rng)
        tally += pair.tally
    assert all(tally[command, "accepted"] >= 10 for command in WEIGHTS)
    for command in "limit", "market", "basket", "replace":
        assert tally[command, "insufficient_collateral"] and tally[command, "insufficient_position"]
    assert tally["make"] > 200
