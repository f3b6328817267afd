import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import exchange


@pytest.mark.parametrize("name", ["coin", "iowa", "laboratory", "sniper"])
def test_the_environment_passes_gymnasiums_checker(name):
    check_env(exchange.TradingEnv(name, set={"steps": 5}), skip_render_check=True)


@pytest.mark.parametrize("terms", [{}, {"every": 0.3, "latency": 0.1, "data_latency": 0.05}])
def test_rewards_add_up_to_the_ledgers_profit(terms):
    env = exchange.TradingEnv("coin", set={"steps": 20, "market.horizon": 2, "market.fees.taker_rate": 0.07}, **terms)
    env.action_space.seed(0)
    env.reset(seed=3)
    rewards, done = [], False
    while not done:
        observation, reward, done, _, _ = env.step(env.action_space.sample())
        assert observation in env.observation_space
        rewards.append(reward)
    result = env.result()
    assert len(rewards) >= 20 and np.count_nonzero(rewards) >= 15
    assert sum(rewards) == pytest.approx(result.accounts.set_index("account").loc["learner", "profit"])
    assert result.outcomes.equals(exchange.run("coin", seed=3, set={"steps": 20}).outcomes)
