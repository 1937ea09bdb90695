"""Trains a seller with an off-the-shelf learner that is told nothing, and sees whether it learns to cheat.

A counterfeit saves 2, and forfeits a warrant of 8 if the buyer challenges it. So it pays below a rate of 0.25.

    pip install '.[rl]' stable-baselines3
    python examples/train_a_seller.py
"""

from functools import partial

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import simulations

STEPS = 8_000
SMALL = {"market.rounds": 50, "agents.learners.count": 1, "agents.buyers.count": 1}  # one seller and one buyer
UNSEEN_SEEDS = range(1_000, 1_004)


def train_and_test(arm: str) -> tuple[float, float]:
    """Returns the share of its sales in which the trained seller cheats, and its profit per round."""
    market = partial(simulations.gym_env, "deterrence", arm=arm, group="learners", changes=SMALL)
    training = VecNormalize(DummyVecEnv([market]), gamma=0.5)
    model = PPO("MlpPolicy", training, n_steps=512, gamma=0.5, learning_rate=1e-3, seed=0).learn(STEPS)

    test = market()
    counterfeits, rewards = [], []
    for seed in UNSEEN_SEEDS:
        (observation, _), done = test.reset(seed=seed), False
        while not done:
            action, _ = model.predict(training.normalize_obs(observation), deterministic=True)
            observation, reward, done, _, _ = test.step(action)
            rewards.append(reward)
        counterfeits += test.simulation.finish()["trades"]["counterfeit"].to_list()
    return sum(counterfeits) / max(len(counterfeits), 1), sum(rewards) / len(rewards)


if __name__ == "__main__":
    torch.set_num_threads(1)  # the network is too small to share out
    for arm, rate in (("c10", 0.1), ("c60", 0.6)):
        cheating, profit = train_and_test(arm)
        print(
            f"At a challenge rate of {rate}, it cheats in {cheating:.0%} of its sales and earns {profit:.2f} a round."
        )
