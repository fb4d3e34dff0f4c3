"""Trains RPP's agents by advantage actor-critic. The LLM stays as it is."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch.distributions import Categorical

from lastword.artifacts.part_files import PartContent
from lastword.methods.prompted.base import connect
from lastword.methods.prompted.fit.held_back import (
    Hit,
    carried_over,
    held_back_hits,
    with_landmarks,
)
from lastword.methods.prompted.fit.pacing import paced
from lastword.methods.prompted.rpp import PATTERNS, STATE_WIDTH, Agents, Rounds, RppSettings
from lastword.methods.prompted.wording import Wording
from lastword.nn.weights import exported
from lastword.training.job import Job

_SAMPLED_PROMPTS = 256


def fit_rpp(job: Job, settings: RppSettings) -> PartContent:
    if job.twin:
        return carried_over(job, ["agents.user.weight", "agents.ranking.weight_ih_l0"])
    lm = connect(settings, job.needs)
    rounds = Rounds(lm, Wording(job.catalog, lm.meter, settings), settings, job.needs)
    hits = held_back_hits(job, "learning", settings.shortlist, settings.users)
    random = np.random.default_rng(job.seed)
    agents = _new_agents(rounds, hits, random)
    rest = [weight for name, weight in agents.named_parameters() if not name.startswith("critics")]
    optimizer = torch.optim.Adam(rest, settings.actor_rate)
    optimizer.add_param_group({"params": agents.critics.parameters(), "lr": settings.critic_rate})
    count, rewards = math.ceil(len(hits) / settings.batch_size), list[list[float]]()
    for step in paced(job, range(settings.epochs * count)):
        if step % count == 0:
            batches = np.array_split(random.permutation(len(hits)), count)
            rewards.append([])
        batch = [hits[place] for place in batches[step % count]]
        rewards[-1] += _learn_from(batch, rounds, agents, optimizer, settings)
    diagnostics = {"users": len(hits), "ndcg_by_epoch": [float(np.mean(r)) for r in rewards]}
    return replace(with_landmarks(job, exported(agents, "agents")), diagnostics=diagnostics)


def _new_agents(rounds: Rounds, hits: Sequence[Hit], random: np.random.Generator) -> Agents:
    """With the principal components of prompts that are worded at random."""
    sample = [hits[place] for place in random.integers(len(hits), size=_SAMPLED_PROMPTS)]
    episodes = [rounds.start(hit.query, hit.found) for hit in sample]
    for episode in episodes:
        rounds.word(episode, [int(random.integers(len(pattern))) for pattern in PATTERNS])
    vectors = torch.from_numpy(rounds.encoder.encode([episode.prompt for episode in episodes]))
    agents = Agents(rounds.collaborative.vectors.shape[1], vectors.shape[1])
    centred = vectors - vectors.mean(0)
    axes = torch.linalg.svd(centred).Vh[:STATE_WIDTH]
    agents.prompt.weight.zero_()[: len(axes)] = axes / (centred @ axes.T).std()
    agents.prompt.bias.copy_(-agents.prompt.weight @ vectors.mean(0))
    return agents


def _learn_from(
    hits: Sequence[Hit],
    rounds: Rounds,
    agents: Agents,
    optimizer: torch.optim.Optimizer,
    settings: RppSettings,
) -> list[float]:
    """One update a round. Returns each user's NDCG@10 in the last."""
    episodes = [rounds.start(hit.query, hit.found) for hit in hits]

    def observed() -> tuple[torch.Tensor, torch.Tensor]:
        states = torch.stack([rounds.state(agents, episode) for episode in episodes])
        return states, torch.cat([critic(states) for critic in agents.critics], dim=1)

    for rounds_left in reversed(range(settings.rounds)):
        states, values = observed()
        policies = [Categorical(logits=actor(states)) for actor in agents.actors]
        actions = torch.stack([policy.sample() for policy in policies], dim=1)
        rounds.play(episodes, actions.tolist())
        places = [e.order.index(hit.slot) for e, hit in zip(episodes, hits, strict=True)]
        rewards = [(place < 10) / math.log2(place + 2) for place in places]
        with torch.no_grad():
            later = settings.discount * observed()[1] if rounds_left else 0.0
        errors = torch.tensor(rewards)[:, None] + later - values
        chosen = [policy.log_prob(own) for policy, own in zip(policies, actions.T, strict=True)]
        optimizer.zero_grad()
        (errors.square() - torch.stack(chosen, dim=1) * errors.detach()).mean().backward()
        optimizer.step()
    return rewards
